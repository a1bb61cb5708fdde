import numpy as np
import pandas as pd
import pyarrow
import pytest

from stream_nb.errors import BadRecord
from stream_nb.inputs.python_values import (
    as_id,
    as_label,
    as_labels,
    as_record,
    as_records,
    as_tickets,
)
from stream_nb.inputs.records import Record

frames = pytest.mark.parametrize("frame", [pd.DataFrame, pyarrow.table])


@frames
def test_a_frames_columns_are_found_by_their_usual_names(frame):
    columns = {"id": [7], "Subject": ["Lost"], "Description": ["My card"], "Group": ["a"]}
    assert as_records(as_tickets(frame(columns))) == [Record(7, "Lost", "My card")]


def test_a_column_named_like_a_key_wins_and_two_other_candidates_are_an_error():
    assert as_tickets(pd.DataFrame({"text": ["a"], "Body": ["b"]})) == [{"text": "a"}]
    with pytest.raises(BadRecord, match=r"rename the right one to `text`.*'Body'"):
        as_tickets(pd.DataFrame({"Description": ["a"], "Body": ["b"]}))


def test_a_frame_with_no_text_is_refused_with_its_columns():
    with pytest.raises(BadRecord, match="'Problem'"):
        as_tickets(pd.DataFrame({"Problem": ["a"], "Queue": ["b"]}))


@pytest.mark.parametrize(
    "labels",
    [
        ["a", pd.NA],
        np.array([b"a", None]),
        pd.Series(["a", None], dtype="string"),
        pd.DataFrame({"label": pd.array(["a", None])}),
        pyarrow.array(["a", None]),
        pyarrow.table({"queue": ["a", None]}),
    ],
    ids=range(6),
)
def test_labels_are_taken_from_any_container(labels):
    assert as_labels(labels) == ["a", None]


@pytest.mark.parametrize("label", [True, np.True_, {"a": 1}, object(), b"\xff"], ids=range(5))
def test_a_value_that_names_no_queue_is_refused(label):
    with pytest.raises(BadRecord):
        as_label(label)
    with pytest.raises(BadRecord):
        as_record({"text": "a", "label": label})


@pytest.mark.parametrize("labels", ["ab", pd.DataFrame({"a": [1], "b": [2]})], ids=range(2))
def test_a_text_or_a_wide_frame_is_no_list_of_labels(labels):
    with pytest.raises(BadRecord, match="expected"):
        as_labels(labels)


def test_numpy_values_are_plain_ones():
    assert (as_id(np.int64(77)), as_label(np.str_("a")), as_label(np.int8(3))) == ("77", "a", 3)
    assert as_record({"text": b"Card", "label": pd.NA}) == Record(text="Card")

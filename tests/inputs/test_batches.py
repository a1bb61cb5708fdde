"""Records give the same outcomes together as singly, whatever else is in their batch."""

import json
from datetime import datetime

from hypothesis import given
from hypothesis import strategies as st

from stream_nb.events import Mode
from stream_nb.inputs import Decoder
from stream_nb.inputs.parts import Context
from stream_nb.settings import Settings

CELLS = {
    "id": ["a", " b ", "7.0", 7, "", "3.6E+11"],
    "subject": ["Card", "", None],
    "text": [" Lost ", "<p>Hi</p>", "", None, 0, "x" * 200, True],
    "label": ["cards", "5.0", "", None, 5, ["a"], ["a", "b"]],
    "created_at": ["2027-01-02 09:00", "46000.5", "", 0, datetime(2027, 1, 2), "never"],
    "actor": ["ann", "", ["ann", "bot"]],
    "deleted": ["", "", "true", 0],
}
batches = st.lists(
    st.fixed_dictionaries({key: st.sampled_from(cells) for key, cells in CELLS.items()}),
    min_size=1,
    max_size=3,
)
modes = st.sampled_from([Mode.ROUTE, Mode.LEARN])


@given(batches, modes, st.sampled_from([{}, {"id_prefix": "eu-"}, {"format": "github"}]))
def test_rows(rows, mode, settings):
    context = Context(is_export=True, columns={key: key for key in CELLS})
    decoder = Decoder(Settings(max_record_bytes=150, **settings), context)
    singly = [decoder.from_mapping(row, mode, "row", at) for at, row in enumerate(rows)]
    assert decoder.from_rows(rows, mode, "row", range(len(rows))) == singly


@given(batches, modes, st.booleans())
def test_lines(rows, mode, is_export):
    lines = [json.dumps(row | {"deleted": row["deleted"] == "true"}, default=str) for row in rows]
    values = list(map(str.encode, lines))
    decoder = Decoder(Settings(max_record_bytes=250), Context(is_export))
    singly = [decoder.from_json(value, mode, "line", at) for at, value in enumerate(values)]
    assert decoder.from_lines(values, mode, "line", range(len(values))) == singly

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import CategoricalNB, ComplementNB

MODELS = {
    "complement": ComplementNB,
    "normalised": lambda: ComplementNB(alpha=0.3, norm=True),
    "categorical": CategoricalNB,
    "declared": lambda: CategoricalNB(categories={"a": [1, 9]}, class_prior="uniform"),
}
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
features = st.dictionaries(st.sampled_from("abcdef"), st.sampled_from([0, 0.1, 1, 2, 7.3]))
examples = st.tuples(features, st.integers(0, 11), st.sampled_from([0, 0.3, 1, 2]))


def trained(make, learned):
    model = make()
    for example in learned:
        model.learn_one(*example)
    return model


@each_model
@given(st.lists(st.tuples(examples, st.booleans()), max_size=25), features)
def test_unlearning_leaves_the_model_that_never_learned_it(make, marked, asked):
    model = make()
    for example, _ in marked:
        model.learn_one(*example)
        model.predict_one(asked)
    for example, is_kept in marked:
        if not is_kept:
            model.unlearn_one(*example)
    twin = trained(make, [example for example, is_kept in marked if is_kept])
    assert model.class_counts == twin.class_counts
    expected = twin.joint_log_likelihood(asked)
    assert model.joint_log_likelihood(asked) == pytest.approx(expected, abs=1e-9)


@each_model
def test_a_class_that_takes_a_freed_place_inherits_nothing(make):
    kept = [({"a": 1, "b": 2}, "kept"), ({"a": 2, "c": 1}, "new")]
    model = trained(make, [({"a": 5, "d": 1}, "gone"), kept[0]])
    model.predict_one({"a": 1})
    model.unlearn_one({"a": 5, "d": 1}, "gone")
    model.learn_one(*kept[1])
    asked = {"a": 1, "c": 1, "d": 1}
    expected = trained(make, kept).joint_log_likelihood(asked)
    assert model.joint_log_likelihood(asked) == pytest.approx(expected)


@each_model
@pytest.mark.parametrize(
    "never_learned",
    [({"a": 1, "b": 1}, "z"), ({"c": 1}, "x"), ({"q": 1}, "x"), ({"a": 1}, "x"), ({}, "x", 2)],
)
def test_unlearning_what_was_not_learned_is_refused(make, never_learned):
    model = trained(make, [({"a": 1, "b": 1}, "x"), ({"c": 1}, "y")])
    before = model.joint_log_likelihood({"a": 1, "c": 1})
    with pytest.raises(ValueError, match="not learned"):
        model.unlearn_one(*never_learned)
    assert model.joint_log_likelihood({"a": 1, "c": 1}) == before


@each_model
def test_a_weight_counts_as_that_many_copies(make):
    weighted = trained(make, [({"a": 1, "b": 2}, "x", 3), ({"a": 2}, "y"), ({"z": 1}, "w", 0)])
    copied = trained(make, [({"a": 1, "b": 2}, "x")] * 3 + [({"a": 2}, "y")])
    assert weighted.joint_log_likelihood({"a": 1}) == copied.joint_log_likelihood({"a": 1})


@pytest.mark.parametrize(
    ("kind", "bad"),
    [
        *(
            (ComplementNB, ({"new": 1, "a": v}, "z"))
            for v in (-1, math.nan, math.inf, 1e12, "2", [1])
        ),
        *((ComplementNB, ({"new": 1}, "z", w)) for w in (-1, math.nan, math.inf)),
        (ComplementNB, ({"new": 1}, math.nan)),
        (CategoricalNB, ({"new": 1, "a": [1]}, "z")),
        (lambda: CategoricalNB(class_prior={"x": 1, "y": 1}), ({"new": 1}, "z")),
    ],
)
def test_a_refused_example_leaves_no_trace(kind, bad):
    model = trained(kind, [({"a": 1}, "x"), ({"a": 2, "b": 1}, "y")])
    before = model.joint_log_likelihood({"a": 1, "new": 1})
    with pytest.raises(ValueError, match=r"expected|NaN|class_prior"):
        model.learn_one(*bad)
    assert model.joint_log_likelihood({"a": 1, "new": 1}) == before


@pytest.mark.parametrize(
    ("column", "labels", "message"),
    [
        ([1, math.nan], ["x", "y"], "Fill a frame's gaps"),
        ([1, 1], ["x", None], "`y` lacks 1"),
        ([1, 1], ["x"], "expected 2"),
        ([5e9, 5e9], ["x", "y"], "scale the values"),
    ],
)
def test_a_frame_is_learned_whole_or_not_at_all(column, labels, message):
    model = ComplementNB()
    with pytest.raises(ValueError, match=message):
        model.learn_many(pd.DataFrame({"a": column}), pd.Series(labels))
    assert not model.class_counts


@pytest.mark.parametrize(
    "make",
    [
        lambda: ComplementNB(alpha=0),
        lambda: CategoricalNB(alpha=math.nan),
        lambda: CategoricalNB(class_prior=[0.5, 0.5]),
        lambda: CategoricalNB(class_prior={"x": 0}),
        lambda: CategoricalNB(categories={"size": "small"}),
    ],
)
def test_bad_parameters_are_refused(make):
    with pytest.raises(ValueError, match=r"`(alpha|class_prior|categories)`"):
        make()


@each_model
def test_unknown_features_change_nothing(make):
    model = trained(make, [({"a": 1, "b": 1}, "x")] * 9 + [({"a": 2}, "y")])
    known = model.joint_log_likelihood({"a": 1})
    assert model.joint_log_likelihood({"a": 1, "zzz": 4}) == known


@pytest.mark.parametrize("missing", [None, math.nan, pd.NA, pd.NaT, np.float32("nan")])
def test_a_missing_field_is_neither_counted_nor_scored(missing):
    rows = [({"a": 1, "b": "p"}, "x"), ({"a": 2, "b": "q"}, "y")]
    model = trained(CategoricalNB, [*rows, ({"a": 1, "b": missing}, "y")])
    twin = trained(CategoricalNB, [*rows, ({"a": 1}, "y")])
    assert model.predict_proba_one({"b": "p"}) == twin.predict_proba_one({"b": "p"})
    for skipped in (missing, "unseen"):
        assert model.predict_proba_one({"a": 1, "b": skipped}) == twin.predict_proba_one({"a": 1})


def test_changed_parameters_take_effect_on_what_was_learned():
    rows = [({"a": 1, "b": 4}, "x"), ({"a": 2, "c": 1}, "y")]
    model = trained(lambda: ComplementNB(norm=True), rows)
    model.predict_one({"a": 1})
    for change in ({"alpha": 0.1}, {"norm": False}, {"norm": True}):
        model.mutate(change)
        rows.append(({"b": 1, "d": len(rows)}, "x"))
        model.learn_one(*rows[-1])
        expected = trained(model.clone, rows).joint_log_likelihood({"a": 1})
        assert model.joint_log_likelihood({"a": 1}) == pytest.approx(expected)


def test_the_table_grows_past_its_first_size():
    rows = [({(n, k): 1 for k in range(40)}, n % 150) for n in range(600)]
    model = trained(ComplementNB, rows)
    assert [model.predict_one(x) for x, _ in rows] == [y for _, y in rows]


@each_model
def test_debug_rows_add_up_to_the_scores(make):
    model = trained(make, [({"a": 1, "b": 4}, "x"), ({"a": 2, "c": 1}, "y"), ({"a": 1}, "x")])
    asked = {"a": 1, "c": 1, "unknown": 1}
    header, *rows, total = (line.split()[-2:] for line in model.debug_one(asked, 9).splitlines())
    scores = model.joint_log_likelihood(asked)
    assert header[0] == model.predict_one(asked)
    assert list(map(float, total)) == pytest.approx([scores[label] for label in header])
    assert np.array(rows, float).sum(axis=0) == pytest.approx(list(map(float, total)))

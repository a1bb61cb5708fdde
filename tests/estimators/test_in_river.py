import copy
import pickle

import pandas as pd
import pyarrow as pa
import pytest
from river import checks, evaluate, feature_extraction, metrics, naive_bayes

from stream_nb import CategoricalNB, ComplementNB

DOCUMENTS = [
    ("my card is lost", "cards"),
    ("the parcel is late", "shipping"),
    ("new card please", "cards"),
    ("parcel never came", "shipping"),
    ("wrong invoice amount", "billing"),
    ("card was stolen", "cards"),
]
ASKED = ["stolen card", "late parcel today", "invoice"]
ANSWERS = ["cards", "shipping", "billing"]


@pytest.mark.parametrize("model", [ComplementNB(norm=True), CategoricalNB()], ids=repr)
def test_passes_all_of_rivers_checks(model):
    assert not model._unit_test_skips()
    checks.check_estimator(model)


@pytest.mark.parametrize("words", [feature_extraction.BagOfWords, feature_extraction.TFIDF])
def test_works_in_a_pipeline_by_row_and_by_frame(words):
    by_row, by_frame = words() | ComplementNB(), words() | ComplementNB()
    for text, label in DOCUMENTS:
        by_row.learn_one(text, label)
    by_frame.learn_many(*map(pd.Series, zip(*DOCUMENTS, strict=True)))
    asked = pd.Series(ASKED, index=[7, 8, 9])
    for model in (by_row, by_frame):
        assert [model.predict_one(text) for text in ASKED] == ANSWERS
        assert model.predict_many(asked).to_dict() == dict(zip([7, 8, 9], ANSWERS, strict=True))
        one = model.predict_proba_one(ASKED[0])
        assert model.predict_proba_many(asked).loc[7].to_dict() == pytest.approx(one)


def test_progressive_validation_takes_it():
    model = feature_extraction.BagOfWords() | ComplementNB()
    assert evaluate.progressive_val_score(DOCUMENTS * 10, model, metrics.Accuracy()).get() > 0.9


def test_a_pipeline_passes_the_sample_weight_on():
    model = feature_extraction.BagOfWords() | ComplementNB()
    model.learn_one("card", "cards", w=2.5)
    assert model["ComplementNB"].class_counts == {"cards": 2.5}


@pytest.mark.parametrize("name", ["ComplementNB", "CategoricalNB"])
def test_agrees_with_rivers_own_on_known_features(name):
    ours, theirs = globals()[name](alpha=0.5), getattr(naive_bayes, name)(alpha=0.5)
    rows = [{"a": 1 + n % 2, "b": 1 + n % 3, "c": 1 + n * n % 5} for n in range(30)]
    for n, row in enumerate(rows):
        ours.learn_one(row, n % 4)
        theirs.learn_one(row, n % 4)
    assert ours.joint_log_likelihood(rows[3]) == pytest.approx(theirs.joint_log_likelihood(rows[3]))
    assert ours.class_counts == theirs.class_counts
    assert ours.p_class_many().loc[0].to_dict() == pytest.approx(
        {c: theirs.p_class(c) for c in range(4)}
    )


@pytest.mark.parametrize("kind", [ComplementNB, CategoricalNB])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_goes_on_learning_by_itself(kind, duplicate):
    model = kind()
    model.learn_one({"a": 1, "b": 2}, "x")
    model.learn_one({"a": 3}, "y")
    before, twin = model.predict_proba_one({"a": 1}), duplicate(model)
    assert twin.predict_proba_one({"a": 1}) == before
    twin.learn_one({"a": 1, "c": 1}, "y")
    assert model.predict_proba_one({"a": 1}) == before
    model.learn_one({"a": 1, "c": 1}, "y")
    assert twin.predict_proba_one({"a": 1}) == model.predict_proba_one({"a": 1}) != before


@pytest.mark.parametrize("kind", [ComplementNB, CategoricalNB])
@pytest.mark.parametrize(
    "labels",
    [[1, 2.5], [("a", 1), ("b", 2)], [("a", 1), "b"], [True, False], [frozenset("a"), b"b"]],
)
def test_any_hashable_label_comes_back_as_it_went_in(kind, labels):
    model, frame = kind(), pd.DataFrame({"a": [5, 0], "b": [0, 5]})
    model.learn_many(frame, pd.Series(labels, dtype=object))
    predicted = model.predict_many(frame).tolist()
    assert [(type(p), p) for p in predicted] == [(type(label), label) for label in labels]
    assert list(model.predict_proba_many(frame).columns) == labels


@pytest.mark.parametrize("kind", [ComplementNB, CategoricalNB])
def test_frames_of_another_library_come_back_in_it(kind):
    model, table = kind(), pa.table({"a": [5, 0], "b": [0, 5]})
    model.learn_many(table, pa.chunked_array([["x", "y"]]), w=[1, 2])
    assert model.predict_many(table).to_pylist() == ["x", "y"]
    assert model.predict_proba_many(table).column_names == ["x", "y"]


@pytest.mark.parametrize("kind", [ComplementNB, CategoricalNB])
def test_an_empty_model_and_an_empty_frame_give_empty_answers(kind):
    model, frame = kind(), pd.DataFrame({"a": [1, 2]})
    assert (model.predict_one({"a": 1}), model.predict_proba_one({"a": 1})) == (None, {})
    assert model.predict_many(frame).tolist() == [None, None]
    assert model.predict_proba_many(frame).shape == (2, 0)
    model.learn_many(frame, pd.Series(["x", "y"]))
    assert model.predict_proba_many(frame[:0]).shape == (0, 2)
    assert model.predict_proba_many(frame[[]]).to_numpy().tolist() == [[0.5, 0.5]] * 2

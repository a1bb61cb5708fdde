import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from stream_nb.evaluation import findings, metrics
from stream_nb.evaluation.metrics import NO_QUEUE, Outcomes

QUEUES = [f"q{number}" for number in range(9)]


@pytest.fixture(scope="module")
def outcomes():
    """Queue 7 is never predicted, queue 8 has no tickets, and some tickets get no prediction."""
    chance = np.random.default_rng(0)
    truth, confidence = chance.integers(8, size=2000), chance.random(2000).round(3) + 1e-4
    guess = chance.choice([NO_QUEUE, 0, 1, 2, 3, 4, 5, 6, 8], 2000)
    predicted = np.where((chance.random(2000) < confidence) & (truth != 7), truth, guess)
    return Outcomes.empty(2000)._replace(
        truth=truth, predicted=predicted, confidence=confidence.clip(max=1), auto=confidence > 0.8
    )


def test_accuracy_and_macro_f1_agree_with_scikit_learn(outcomes):
    truth, predicted = outcomes[:2]
    assert metrics.accuracy(outcomes) == pytest.approx(reference.accuracy_score(truth, predicted))
    expected = reference.f1_score(truth, predicted, labels=np.unique(truth), average="macro")
    assert metrics.macro_f1(metrics.tally(outcomes, len(QUEUES))) == pytest.approx(expected)


def test_each_queues_scores_agree_with_scikit_learn(outcomes):
    expected = reference.precision_recall_fscore_support(
        *outcomes[:2], labels=range(len(QUEUES)), average=None, zero_division=np.nan
    )
    scores = sorted(findings.queue_scores(outcomes, QUEUES), key=lambda queue: queue.name)
    found = np.array([(q.precision, q.recall, q.f1, q.tickets) for q in scores], float)
    np.testing.assert_allclose(found.T, expected)
    assert [queue.name for queue in scores if queue.rare] == ["q8"]


def test_confusions_agree_with_scikit_learn(outcomes):
    expected = reference.confusion_matrix(*outcomes[:2], labels=range(len(QUEUES)))
    np.fill_diagonal(expected, 0)
    found = np.zeros_like(expected)
    for pair, tickets in metrics.confusions(outcomes):
        found[pair] = tickets
    np.testing.assert_array_equal(found, expected)
    assert metrics.confusions(outcomes)[0][1] == expected.max()


def test_reliability_agrees_with_scikit_learn(outcomes):
    right, confidence = calibration_curve(
        outcomes.right, outcomes.confidence, n_bins=10, strategy="uniform"
    )
    bands = metrics.reliability(outcomes)
    np.testing.assert_allclose(
        [(b.accuracy, b.confidence) for b in bands], np.c_[right, confidence]
    )
    sizes = np.histogram(outcomes.confidence, 10, (0, 1))[0]
    expected = np.average(abs(right - confidence), weights=sizes)
    assert metrics.calibration_error(bands) == pytest.approx(expected)


def test_coverage_lies_on_scikit_learns_precision_curve(outcomes):
    precision, _, thresholds = reference.precision_recall_curve(outcomes.right, outcomes.confidence)
    expected, points = dict(zip(thresholds, precision, strict=False)), metrics.coverage(outcomes)
    for point in points:
        assert point.precision == pytest.approx(expected[point.threshold])
        assert point.share == np.mean(outcomes.confidence >= point.threshold)
    assert points[-1].share == 1


def test_cost_is_the_weighted_error_of_scikit_learn(outcomes):
    costs = np.arange(1.0, 10.0)
    weights = costs[outcomes.truth]
    expected = reference.zero_one_loss(*outcomes[:2], normalize=False, sample_weight=weights)
    assert metrics.misrouting_cost(outcomes, costs) == pytest.approx(expected)


@given(st.lists(st.booleans(), min_size=1, max_size=300))
def test_the_learning_curve_counts_every_ticket_once(right):
    flags = np.array(right)
    outcomes = Outcomes.empty(len(flags))._replace(predicted=1 - flags, confidence=flags / 1)
    curve = metrics.learning_curve(outcomes)
    sizes = np.diff([0, *(point.tickets for point in curve)])
    assert sizes.sum() == len(right)
    assert sizes @ [point.accuracy for point in curve] == pytest.approx(sum(right))
    assert metrics.coverage(outcomes)[-1].precision == pytest.approx(flags.mean())

"""The short form of the fault harness, and proof that it notices a missing guard."""

import re
import sys

import pytest

from stream_nb.errors import StateError
from tests.kafka.harness import Harness, errors

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="faults use Linux's process limits")

# Which shows depends on how far the old learner reads before it commits, and on whether a worker
# meets two tickets with one number.
TWO_LEARNERS = "records learned twice|duplicated (alerts|rejections)|a waiting ticket is missing"


def test_nothing_is_lost_or_duplicated_through_every_kind_of_fault(brokers, default_deployment):
    harness = Harness(brokers, default_deployment, seed=0)
    counts = harness.run(harness.plan(), tickets=100_000, say=print)
    assert counts["tickets"] >= 100_000
    assert errors(counts) == {}


@pytest.mark.parametrize(
    ("guard", "fault", "symptom"),
    [
        ("atomic-offsets", "router commit fail", "duplicated predictions"),
        ("member-check", "router poll pause", "duplicated predictions"),
        ("learner-fencing", "learner take pause", TWO_LEARNERS),
    ],
)
def test_the_harness_fails_without_a_guard(brokers, default_deployment, guard, fault, symptom):
    harness = Harness(brokers, default_deployment, seed=0, without=guard, clients=["kafka-python"])
    try:
        found = errors(harness.run([fault], tickets=4000))
    except (AssertionError, StateError) as error:
        found = error
    assert re.search(symptom, str(found))

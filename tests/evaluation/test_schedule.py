import random
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.errors import SettingsError
from stream_nb.evaluation.export import Case, collect
from stream_nb.evaluation.schedule import is_grouped_by_queue, plan
from stream_nb.events import Event
from stream_nb.results import rejected


def cases(labels, times=None):
    times = times or [None] * len(labels)
    return [Case(str(n), b"", *row) for n, row in enumerate(zip(times, labels, strict=True))]


def spelled(schedule):
    """T is a ticket and L a label."""
    return " ".join(("L" if event.label else "T") + event.id for event in schedule.events)


@pytest.mark.parametrize(
    ("delay", "expected"),
    [
        (None, "T1 L1 T2 L2 T3 L3 T0 L0"),
        (1, "T1 T2 L1 T3 L2 T0 L3 L0"),
        (timedelta(seconds=15), "T1 T2 L1 T3 L2 L3 T0 L0"),
    ],
)
def test_tickets_come_in_time_order_and_labels_when_due(delay, expected):
    assert spelled(plan(cases("abcd", [90, 0, 10, 20]), delay)) == expected


def test_a_label_comes_at_its_own_time_unless_a_delay_is_given():
    export = cases("abab", [0, 10, 20, 30])
    export[0].labeled_at, export[1].labeled_at = 25, -5
    assert spelled(plan(export)) == "T0 T1 L1 T2 L2 L0 T3 L3"
    assert spelled(plan(export, 0)) == "T0 L0 T1 L1 T2 L2 T3 L3"


def test_a_delay_in_time_needs_times():
    with pytest.raises(SettingsError, match="number of tickets"):
        plan(cases("abab"), timedelta(days=1))


def test_a_few_undated_tickets_stay_beside_their_neighbours():
    schedule = plan(cases("ab" * 10, [*range(19, 0, -1), None]))
    assert schedule.order == "time"
    assert [case.id for case in schedule.cases[:3]] == ["18", "19", "17"]


@pytest.mark.parametrize(
    ("times", "order"),
    [(None, "shuffled"), (list(range(300)), "shuffled"), ([n % 3 for n in range(300)], "time")],
    ids=["no times", "times of a bulk import", "whole days"],
)
def test_an_export_sorted_by_queue_is_mixed(times, order):
    export = cases(sorted("abcdef" * 50), times)
    schedule = plan(export)
    assert is_grouped_by_queue(export)
    assert not is_grouped_by_queue(schedule.cases)
    assert (schedule.order, schedule.events) == (order, plan(export).events)


def test_bursts_and_a_dominant_queue_do_not_count_as_sorted():
    chance = random.Random(0)
    bursts = [q for q in chance.choices("abcdef", k=500) for _ in range(chance.choice([1, 1, 3]))]
    assert plan(cases(bursts)).order == "file"
    assert plan(cases(chance.choices("abc", [97, 2, 1], k=2000))).order == "file"


moments = st.none() | st.integers(0, 9)
rows = st.tuples(moments, st.sampled_from(["a", "b", None]), moments, st.booleans())


@given(st.lists(rows, max_size=20), st.none() | st.integers(0, 5))
def test_no_label_comes_before_its_ticket_and_no_held_out_label_comes(export, delay):
    export = [Case(str(n), b"", *row) for n, row in enumerate(export)]
    schedule = plan(export, delay)
    events = spelled(schedule).split()
    assert [e for e in events if e[0] == "T"] == [f"T{case.id}" for case in schedule.cases]
    assert sorted(case.id for case in schedule.cases) == sorted(case.id for case in export)
    for case in export:
        later = events[events.index(f"T{case.id}") :]
        is_learned = bool(case.label and not case.held_out)
        assert later.count(f"L{case.id}") == events.count(f"L{case.id}") == is_learned
        assert not case.held_out or all(event[0] == "T" for event in later)


def test_a_stream_is_joined_into_first_contents_and_last_labels():
    records = [
        Event("early", label="a"),
        Event("early", b"first"),
        Event("early", b"edited"),
        Event("moved", b"x", label="a", labeled_at=1),
        Event("moved", label="b", labeled_at=9),
        Event("moved", label="stale", labeled_at=5),
        Event("moved", label="echo", labeled_at=10, actor="bot"),
        Event("gone", b"x", label="a"),
        Event("gone", deleted=True),
        Event("orphan", label="a"),
        rejected("bad", "line 11"),
    ]
    export = collect([({}, records)], ignore_actors=["bot"])
    found = [(case.id, case.content, case.label) for case in export.cases]
    assert found == [("early", b"first", "a"), ("moved", b"x", "b")]
    assert (export.rejected, export.labels_without_ticket) == (1, 1)

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.drift import journal
from stream_nb.drift.watch import Watch
from stream_nb.errors import StateError
from stream_nb.settings.drift import DriftSettings
from tests.drift.streams import Row, planted, show, tickets


def eventful():
    """A stream with an alert of every kind."""
    rows = []
    for i, row in enumerate(tickets(2000) + planted("Vantrel", 600, every=15)):
        is_late, queue = i >= 2000, i % 5 if i < 2000 else i % 2
        product = "new" if is_late and i % 25 == 0 else "old"
        auto = i % 10 > (5 if is_late else 0)
        rows.append(row._replace(queue=queue, auto=auto, fields=(("product", product),), time=i))
        rows.append(Row(row.id, queue=queue, actual=4 if is_late and i % 3 == 0 else queue))
    return rows


def restored(stored):
    watch = Watch(DriftSettings())
    watch.restore(stored)
    return watch


def commit(watch, stored):
    changes = watch.take_changes()
    stored.update(changes)
    for key in [key for key, value in changes.items() if value is None]:
        del stored[key]
    return changes


ROWS = eventful()
CUTS = st.one_of(st.integers(0, len(ROWS)), st.integers(4000, 4400))


@pytest.fixture(scope="module")
def whole():
    watch = Watch(DriftSettings())
    return show(watch, ROWS), watch.state()


def test_the_stream_has_every_kind_of_alert(whole):
    kinds = {alert["kind"] for alert in whole[0]}
    assert kinds == {"new_terms", "new_value", "quality", "queue_mix"}


@settings(max_examples=25)
@given(st.dictionaries(CUTS, st.sampled_from(["cut", "commit", "restart", "save"]), max_size=12))
def test_batches_commits_and_restarts_change_nothing(whole, actions):
    watch, stored, alerts, start = Watch(DriftSettings()), {}, [], 0
    for end, action in sorted(actions.items()):
        alerts += show(watch, ROWS[start:end])
        start = end
        if action == "save":
            assert restored(watch.state()).alerts(100) == alerts[::-1]
        elif action != "cut":
            commit(watch, stored)
        if action == "restart":
            watch = restored(stored)
    alerts += show(watch, ROWS[start:])
    commit(watch, stored)
    assert alerts == whole[0] == watch.alerts(100)[::-1]
    assert restored(stored).state() == whole[1]


def test_a_commit_after_each_row_is_small_and_the_store_stays_bounded(whole, monkeypatch):
    monkeypatch.setattr(journal, "MAX_VALUES", 500)
    watch, stored, alerts, sizes = Watch(DriftSettings()), {}, [], []
    for row in ROWS:
        alerts += show(watch, [row])
        sizes.append(sum(len(value or b"") for value in commit(watch, stored).values()))
        assert len(stored) <= 500
    assert alerts == whole[0]
    assert restored(stored).state() == whole[1]
    assert sorted(sizes)[len(sizes) * 9 // 10] < 2000
    assert watch.take_changes() == {}


def test_snapshots_keep_the_store_near_the_size_of_the_state():
    watch, stored = Watch(DriftSettings()), {}
    for batch in range(60):
        show(watch, tickets(200, f"b{batch}-"))
        commit(watch, stored)
    assert sum(map(len, stored.values())) < 2.5 * sum(map(len, watch.state().values()))


def test_a_large_commit_is_cut_into_values_that_fit_a_kafka_record():
    watch = Watch(DriftSettings())
    show(watch, [row._replace(id=row.id.ljust(512, "é")) for row in tickets(5000)])
    changes = watch.take_changes()
    assert len(changes) > 10
    assert max(map(len, changes.values())) < 600_000
    assert restored(changes).state() == watch.state()


def test_the_state_holds_no_text_but_the_terms_of_alerts(whole):
    stored = b"".join(whole[1].values())
    assert b"Vantrel" in stored
    words = {word for row in ROWS[-200:] for word in row.text.split()} - {"Vantrel"}
    assert [word for word in words if word.encode() in stored] == []


def test_damage_and_other_versions_are_refused(whole):
    first, last = min(whole[1]), max(whole[1])
    value = whole[1][first]
    for key, damaged in [
        (first, b""),
        (first, value[:-1]),
        (first, value[:-1] + b"?"),
        (last, None),
    ]:
        stored = {k: v for k, v in (whole[1] | {key: damaged}).items() if v is not None}
        with pytest.raises(StateError, match="damaged"):
            restored(stored)
    with pytest.raises(StateError, match="version 99"):
        restored(whole[1] | {first: b"\x63" + value[1:]})


def test_warming_up_leaves_no_trace():
    watch = Watch(DriftSettings())
    watch.warm_up()
    assert watch.take_changes() == {}
    assert watch.state() == Watch(DriftSettings()).state()

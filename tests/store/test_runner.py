"""What a commit holds, and what is left when it fails."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from stream_nb.engine.predictions import to_results
from stream_nb.errors import BadRecord, StateError
from stream_nb.ports import Batch
from stream_nb.runner import Runner
from tests.engine.streams import events, predictions, tickets
from tests.store.folders import read_state


@contextmanager
def full_disk():
    """No file may grow past a few pages."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def moves(results):
    return {f"move/{result['id']}": b"due" for result in predictions(results)}


def test_a_batch_that_the_disk_refuses_leaves_the_model_and_the_outbox(settings):
    with Runner(settings) as runner:
        runner.stagers.append(moves)
        runner.submit(list(tickets(1, prefix="first")))
        digest = runner.router.digest()
        with full_disk():
            for _ in range(2):
                with pytest.raises(StateError, match="cannot use"):
                    runner.submit(list(tickets(100, prefix="lost")))
                assert runner.router.digest() == digest
                assert runner.router.ticket("lost0") is None
                assert not runner.health().ready
                assert str(settings.state) in runner.health().fault
        runner.submit(list(tickets(1, prefix="kept")))
        assert runner.health().ready
    with Runner(settings) as runner:
        assert runner.router.status()["examples"] == 202
        assert list(runner.outbox.rows()) == ["move/first0", "move/kept0"]
        assert runner.positions == {"source": b"200"}


def test_a_runner_is_ready_again_once_there_is_room_without_being_asked(settings, monkeypatch):
    monkeypatch.setattr("stream_nb.runner._RETRY_EVERY", 0.01)
    with Runner(settings) as runner:
        with full_disk():
            with pytest.raises(StateError):
                runner.submit(list(tickets(100, prefix="lost")))
            time.sleep(0.1)
            assert not runner.health().ready
        deadline = time.monotonic() + 60
        while not runner.health().ready and time.monotonic() < deadline:
            time.sleep(0.01)
        assert runner.health().ready


def test_senders_see_a_row_only_once_its_batch_is_committed(settings, monkeypatch):
    monkeypatch.setattr("stream_nb.runner._COMMIT_EVERY", 3600)
    with Runner(settings) as runner, ThreadPoolExecutor(1) as sender:
        outbox = runner.outbox
        runner.stagers.append(moves)
        runner.apply(Batch(events(tickets(2, prefix="N")), has_more=True, outbox={"seen": b"1"}))
        assert (outbox.rows("move/"), outbox.get("move/N0")) == ({}, b"due")
        outbox.write({"other": b"1"})
        assert not outbox.wait("move/", 0)
        woken = sender.submit(outbox.wait, "move/", 60)
        runner.commit()
        assert woken.result()
        outbox.write({"move/N0": b"tried", "other": None})
    with Runner(settings) as runner:
        rows = [("seen", b"1"), ("move/N0", b"tried"), ("move/N1", b"due")]
        assert list(runner.outbox.rows().items()) == rows


def test_results_that_went_out_but_were_never_committed_are_marked_next_time(settings):
    def fail_after_writing(results):
        raise BrokenPipeError

    # A second failure, and a run of other tickets, come in between.
    for count, prefix in ((3, "N"), (1, "M")):
        with Runner(settings) as runner, pytest.raises(BrokenPipeError):
            runner.run([Batch(events(tickets(count, prefix=prefix)))], fail_after_writing)
    written = []
    for prefix in "ONM":
        with Runner(settings) as runner:
            runner.run([Batch(events(tickets(5, prefix=prefix)))], written.extend)
    marked = [result["id"] for result in predictions(to_results(written)) if result.get("repeat")]
    assert marked == ["N0", "N1", "N2", "M0"]


def test_an_unreadable_record_of_a_request_is_rejected_in_its_place(settings):
    with Runner(settings) as runner:
        results = runner.submit([{"id": "N", "text": "card"}, BadRecord("not JSON"), {}], first=7)
    assert [result.get("source") for result in results] == [
        None,
        "request record 8",
        "request record 9",
    ]
    assert read_state(settings, ledger=True).status()["waiting_tickets"] == 1

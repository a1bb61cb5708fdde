"""A worker that gets nowhere notices, says so, and starts over."""

import threading
import time

import pytest

from stream_nb.errors import ServiceError
from stream_nb.events import Mode
from stream_nb.settings import Settings
from stream_nb_connectors.kafka.clients import Interrupted
from stream_nb_connectors.kafka.confluent_client import _Message
from stream_nb_connectors.kafka.confluent_producer import ConfluentProducer
from stream_nb_connectors.kafka.inputs import Inputs
from stream_nb_connectors.kafka.loops import Loop
from stream_nb_connectors.kafka.python_client import PythonConsumer
from tests.kafka.deployment import eventually

CARD = {"id": "T1", "text": "my card was stolen", "label": "cards"}
QUICK = {"session_timeout": 1}


def deafen(monkeypatch, thread):
    """From now on a thread's consumers get nothing, with no error. Returns the cure."""
    cured, poll = threading.Event(), PythonConsumer.poll

    def is_deaf():
        return threading.current_thread().name == thread and not cured.is_set()

    def deaf_poll(consumer, limit, timeout):
        if is_deaf():
            consumer.is_broken = True
        if getattr(consumer, "is_broken", False):
            consumer._consumer.pause(*consumer._consumer.assignment())
        return poll(consumer, limit, timeout)

    monkeypatch.setattr(PythonConsumer, "poll", deaf_poll)
    return cured.set


@pytest.mark.parametrize("loop", ["routing", "the model's upkeep"])
def test_a_backlog_that_does_not_move_is_shown_and_cured(default_deployment, monkeypatch, loop):
    deployment = default_deployment
    with deployment.worker(**QUICK) as worker:
        eventually(lambda: worker.health().role == "router+learner" and deployment.is_drained())
        cure = deafen(monkeypatch, loop)
        time.sleep(0.5)  # Until a poll that was under way has ended.
        before = worker.health().restarts[loop]
        deployment.send(deployment.topics.tickets, [CARD])
        eventually(lambda: "makes no progress" in (worker.health().fault or ""), "the fault")
        eventually(lambda: worker.health().restarts[loop] > before, "a start-over")
        assert not worker.health().ready, "starting over is no cure in itself"
        cure()
        eventually(lambda: worker.router.status()["examples"] == 1 and worker.health().ready)
    assert len(deployment.read(deployment.topics.predictions, 1)) == 1


def test_a_deployment_with_no_learner_says_so_and_elects_one(default_deployment, monkeypatch):
    """The first candidate to stand never joins its group, and does not know it."""
    deployment, subscribe, lost = default_deployment, PythonConsumer.subscribe, []

    def unheard(consumer, topic):
        if topic == deployment.topics.commands and not lost:
            lost.append(consumer)
            consumer.poll = lambda limit, timeout: threading.Event().wait(timeout) and {}
        else:
            subscribe(consumer, topic)

    monkeypatch.setattr(PythonConsumer, "subscribe", unheard)
    with deployment.worker("router", role="router", **QUICK) as router:
        eventually(lambda: not router.health().has_learner, "the router to miss a learner")
        assert not router.health().ready
        assert "no learner" in router.health().fault
        with deployment.worker(role="learner", **QUICK) as candidate:
            eventually(lambda: candidate.health().role == "learner", "an election")
            assert candidate.health().restarts["the election"] >= 1
            eventually(lambda: router.health().ready and router.health().has_learner)


def test_a_confluent_call_that_ignores_its_timeout_is_left_behind():
    """So it goes once the group's coordinator has restarted, as in the harness's idle faults."""
    released = threading.Event()

    class Hanging:
        def init_transactions(self, timeout):
            pass

        def send_offsets_to_transaction(self, *_):
            released.wait()

    with pytest.raises(Interrupted, match="no answer"):
        ConfluentProducer(None, Hanging(), 0.1, 1).send_offsets({}, None)
    released.set()


def test_a_long_wait_for_the_schema_registry_is_a_fault(monkeypatch):
    stop, is_back = threading.Event(), threading.Event()

    def decode(*_):
        if not is_back.is_set():
            raise ServiceError("the registry is away")
        return []

    def job(loop):
        Inputs(Settings(), loop).decode(
            ("tickets", 0), [_Message(0, 0, None, b"\0framed", ())], Mode.PREDICT
        )
        loop.succeeded()

    monkeypatch.setattr(Inputs, "_decode", decode)
    monkeypatch.setattr("stream_nb_connectors.kafka.inputs._REGISTRY_PAUSE", 0.01)
    loop = Loop("routing", job, stop, patience=0.3)
    loop.start()
    eventually(lambda: loop.fault() == "routing: it is waiting for the schema registry")
    is_back.set()
    eventually(lambda: loop.fault() is None)
    stop.set()
    loop.join()


def test_a_loop_that_keeps_failing_or_hangs_has_a_fault():
    stop, hang, hanging = threading.Event(), threading.Event(), threading.Event()

    def job(loop):
        if not hang.is_set():
            raise Interrupted("the broker is away")
        loop.succeeded()
        hanging.set()
        stop.wait()

    loop = Loop("routing", job, stop, patience=0.3)
    loop.start()
    eventually(lambda: loop.fault() == "routing: the broker is away")
    hang.set()
    eventually(lambda: hanging.is_set() and loop.fault() == "routing: a call has not returned")
    stop.set()
    loop.join()

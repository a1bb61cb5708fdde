import shutil

import pytest

from stream_nb import Router
from stream_nb.errors import StateError
from stream_nb.runner import Runner
from tests.store.folders import connect, read_state, unpack_release


@pytest.mark.parametrize(
    "record", [{"id": "T1", "deleted": True}, {"id": "T1", "label": "x"}, {"id": "N", "text": "hi"}]
)
def test_a_save_that_would_undo_a_write_since_the_load_is_refused(settings, record):
    router = Router.load(settings.state)
    with Runner(settings) as runner:
        runner.submit([record])
        written = runner.router.ticket(record["id"])
    with pytest.raises(StateError, match="has changed since"):
        router.save(settings.state / ".." / settings.state.name)
    assert Router.load(settings.state).ticket(record["id"]) == written
    router.save(settings.state.with_name("elsewhere"))


def test_a_router_saves_again_and_again_until_another_does(settings):
    router = Router.load(settings.state)
    for queue in ("a", "b"):
        read_state(settings)
        router.learn_one({"id": "T1"}, queue)
        router.save(settings.state)
    Router.load(settings.state).save(settings.state)
    with pytest.raises(StateError, match="has changed since"):
        router.save(settings.state)
    shutil.rmtree(settings.state)
    router.save(settings.state)
    assert Router.load(settings.state).ticket("T1")["label"] == "b"


def test_a_write_by_the_earlier_release_is_noticed_too(tmp_path):
    router = Router.load(unpack_release(1, tmp_path))
    with connect(tmp_path) as database:
        database.execute("UPDATE value SET data = x'3834' WHERE section = 'positions'")
    with pytest.raises(StateError, match="has changed since"):
        router.save(tmp_path)


def test_loading_and_saving_keeps_what_sources_have_read_and_what_is_yet_to_be_sent(settings):
    with Runner(settings) as runner:
        runner.outbox.write({"move/T1": b"cards"})
    Router.load(settings.state).save(settings.state)
    with Runner(settings) as runner:
        assert runner.positions == {"source": b"200"}
        assert runner.outbox.rows() == {"move/T1": b"cards"}

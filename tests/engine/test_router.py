"""The Python interface, and explanations."""

import math
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow
import pytest

from stream_nb import Router
from stream_nb.errors import BadRecord, SettingsError
from tests.engine.streams import tickets

MANY = list(tickets(600, noise=0.3))


def trained(**settings):
    router = Router(**settings)
    router.learn_many(t | {"fields": {"desk": t["label"][0]}} for t in MANY)
    return router


def test_one_at_a_time_is_the_same_as_many():
    one, many, before = Router(), Router(), []
    for ticket in MANY:
        before.append(one.predict_one(ticket))
        one.learn_one(ticket)
    assert many.learn_many(MANY) == before
    assert many.predict_many(MANY) == [one.predict_one(ticket) for ticket in MANY]


@pytest.mark.parametrize("frame", [pd.DataFrame, pyarrow.Table.from_pylist])
def test_a_data_frame_is_the_same_as_dicts(frame):
    router, expected = Router(), Router()
    assert router.learn_many(frame(MANY)) == expected.learn_many(MANY)
    assert router.predict_many(frame(MANY)) == expected.predict_many(MANY)


def test_missing_cells_and_numpy_values_are_understood():
    frame = pd.DataFrame({"subject": ["card", None], "text": [np.nan, "parcel"], "queue": [1, 2]})
    router = Router()
    router.learn_many(frame.convert_dtypes(), frame["queue"].to_numpy())
    assert router.predict_many(frame).labels == ["1", "2"]
    assert router.predict_one(frame.iloc[1])["label"] == "2"
    assert router.predict_one("nan")["decision"] == "unknown"


def test_tickets_without_ids_are_each_an_example_also_after_loading(tmp_path):
    router = Router()
    router.learn_many(["card", "card"], ["a", "a"])
    router.save(tmp_path)
    router = Router.load(tmp_path)
    router.learn_one("card", "a")
    assert router.status()["examples"] == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["card", {"text": ["x"]}], ["a", "b"]), "ticket 1"),
        ((["card", "pin"], ["a", None]), "ticket 1 has no label"),
        ((["card", {"text": "x", "created_at": "soon"}], ["a", "b"]), "ticket 1"),
        ((["card", {"body": "x"}], ["a", "b"]), "ticket 1"),
        ((["card", "pin"], ["a"]), "one label for each"),
        (("card", "abcd"), "put it in a list"),
    ],
)
def test_a_bad_batch_is_refused_whole(arguments, message):
    router = Router()
    with pytest.raises(BadRecord, match=message):
        router.learn_many(*arguments)
    assert router.status()["examples"] == 0


def test_html_becomes_plain_text_as_in_the_commands():
    router, marked_up = trained(), "<p>my <b>ca</b>rd&nbsp;was stolen</p>"
    expected = router.predict_one("my card was stolen")
    assert (
        router.predict_one(marked_up) == router.predict_many([{"text": marked_up}])[0] == expected
    )
    router.handle([{"id": "N", "text": marked_up}])
    assert router.ticket("N")["text"] == "my card was stolen"


def test_a_ticket_without_an_id_never_replaces_one_from_an_export():
    first, second = Router(), Router()
    first.learn_one("card", "a")
    first.learn_one("parcel", "b")
    second.learn_many(list(first.examples())[1:])
    second.learn_one("password", "c")
    assert second.status()["examples"] == 2


def test_a_bad_setting_is_named():
    with pytest.raises(SettingsError, match="target_precision"):
        Router(target_precision=2)


@pytest.mark.parametrize("model", ["fused", "textbook", "multinomial"])
def test_many_cores_predict_just_as_one_does(monkeypatch, model):
    settings = {"model": model, "rules": [{"name": "r", "words": ["card"], "review": True}]}
    asked = [t | {"subject": f"Re: {chr(0x4E00 + n * 4)}"} for n, t in enumerate(tickets(5000, 1))]
    monkeypatch.setattr("stream_nb.threads.cores", lambda: 4)
    spread = trained(**settings).predict_many(asked)  # All of its weights are still stale.
    monkeypatch.setattr("stream_nb.threads.cores", lambda: 1)
    assert spread == trained(**settings).predict_many(asked)
    assert [prediction["id"] for prediction in spread] == [ticket["id"] for ticket in asked]


def test_the_first_bad_ticket_of_many_is_named_and_no_thread_is_left(monkeypatch):
    monkeypatch.setattr("stream_nb.threads.cores", lambda: 4)
    asked, router, threads = [*tickets(5000)], trained(), threading.active_count()
    asked[4500], asked[3000] = {}, {"text": ["no", "text"]}
    with pytest.raises(BadRecord, match="ticket 3000"):
        router.predict_many(asked)
    with pytest.raises(BadRecord, match="ticket 1499"):
        router.predict_many(asked[3001:] + MANY * 4)
    assert threading.active_count() <= threads


def test_kernels_keep_the_gil_unless_a_call_is_said_to_be_long():
    script = """
import ctypes
from stream_nb import compiling
holds = ctypes.pythonapi.PyGILState_Check
holds.argtypes, holds.restype = [], ctypes.c_int
ask = compiling.kernel(lambda: holds())
print(ask(), compiling.release_gil() or ask(), ask())
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "1 0 1\n", run.stderr


def test_threads_lose_nothing_and_get_their_own_answers():
    router = Router()

    def work(ticket):
        router.learn_one(ticket)
        return router.predict_one(ticket)["id"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, MANY)) == [ticket["id"] for ticket in MANY]
    assert router.status()["examples"] == len(MANY)
    recounted = Router()
    recounted.engine.apply_changes(router.engine.whole_state())
    assert recounted.digest() == router.digest()


@pytest.mark.parametrize("model", ["fused", "textbook"])
def test_contributions_add_up_to_the_log_odds_of_winner_over_runner_up(model):
    router = trained(model=model)
    ticket = {"subject": "Refund", "text": "My CARD  stolen, parcel zzz", "fields": {"desk": "c"}}
    explanation, (first, second, _) = router.explain(ticket), router.predict_one(ticket)["top"]
    assert (explanation["label"], explanation["runner_up"]) == (first["label"], second["label"])
    odds = first["probability"] / second["probability"]
    assert explanation["margin"] == pytest.approx(math.log(odds), abs=0.01)
    reasons = explanation["reasons"]
    assert sum(reason["contribution"] for reason in reasons) == pytest.approx(explanation["margin"])
    terms = {(reason["kind"], reason["term"]) for reason in reasons}
    assert {("word", "CARD"), ("word", "Refund"), ("field", "desk=c")} <= terms
    assert (("phrase", "CARD stolen") in terms) == (model == "fused")
    assert ("word", "zzz") not in terms


def test_a_setting_adds_the_top_reasons_and_changes_nothing_else():
    records = list(tickets(60, 1, 0.3, "N"))
    explained = trained(reasons=2).handle(records)
    assert all(len(prediction.pop("reasons")) == 2 for prediction in explained)
    assert explained == trained().handle(records)


def test_an_unknown_ticket_has_no_reasons():
    assert trained().explain("zzz") == {
        "label": None,
        "runner_up": None,
        "margin": 0,
        "reasons": [],
    }

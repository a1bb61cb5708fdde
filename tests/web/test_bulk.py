import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from stream_nb import Router
from stream_nb.content import MAX_TEXT
from stream_nb.errors import StateError
from stream_nb.sample import events
from stream_nb.web import records
from stream_nb.web.turns import Turns


def test_a_request_gives_the_same_results_however_it_is_sliced(start):
    sent = [*events(600), {"text": "no id"}]
    client = start().client
    client.post("/predict", json={"text": "Single requests make the slices small."})
    results = client.post("/events", json=sent).json()["results"]
    assert results[:-1] == Router().handle(sent)[:-1]
    assert results[-1]["source"] == f"request record {len(sent)}"


def test_a_single_ticket_is_answered_in_the_middle_of_a_bulk_request(start, monkeypatch):
    served, begun, order = start(300), threading.Event(), []
    answer = records._answer

    def noting(router, tickets, explain):
        order.extend(["bulk" if explain else "single"] * len(tickets))
        begun.set()
        return answer(router, tickets, explain)

    monkeypatch.setattr(records, "_answer", noting)
    bulk = [{"text": "My invoice shows the wrong amount"}] * 10_000
    with ThreadPoolExecutor(1) as pool:
        explained = pool.submit(served.client.post, "/predict?explain=true", json=bulk)
        assert begun.wait(60)
        assert served.client.post("/predict", json=bulk[0]).json()["label"] == "billing"
        assert [found["id"] for found in explained.result().json()] == [
            str(number) for number in range(1, 10_001)
        ]
    assert order[0] == order[-1] == "bulk"


def test_a_large_answer_is_one_array_with_rejections_in_their_places(start):
    client = start(300).client
    client.post("/predict", json={"text": "Single requests make the slices small."})
    bulk = [{"text": "My invoice shows the wrong amount"}, {}] * 1000
    response = client.post("/predict?explain=true", json=bulk)
    assert [found["type"] for found in response.json()] == ["prediction", "rejected"] * 1000


def test_a_write_that_fails_midway_says_how_much_is_stored(start):
    served = start()
    submit = served.runner.submit

    def failing(batch, first):
        if first > 1:
            raise StateError("the disk is full")
        return submit(batch, first)

    served.runner.submit = failing
    sent = [{"id": number, "text": "a ticket " * 100, "label": "a"} for number in range(500)]
    response = served.client.post("/events", json=sent)
    refusal = response.json()
    assert response.status_code == 503
    assert 0 < refusal["stored"] == len(refusal["results"]) < len(sent)
    assert served.runner.router.status()["examples"] == refusal["stored"]


def test_a_very_long_ticket_does_not_make_the_next_slice_large():
    items = [b"x" * size for size in [100_000, *[2000] * 50] * 3]

    async def run(_timed, _work, some, _first):
        return len(some), sum(min(len(item), MAX_TEXT) for item in some) * 1e-7

    async def counts():
        return [count async for count, _ in Turns().in_slices(asyncio.Lock(), run, 1, items, None)]

    found = asyncio.run(counts())
    assert (sum(found), max(found)) == (len(items), 2)

"""A whole desk, at a usual size and at ten times that: routing, the helpdesk, lists and pages.

The server runs in this process, beside a stand-in for Zendesk and a target for notifications.
"""

import logging
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from statistics import median
from typing import Any, Final
from unittest.mock import patch

import httpx
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from benchmarks import synthetic
from benchmarks.bench import Bench, Table
from benchmarks.synthetic import Ticket
from benchmarks.ticket_sets import unlabelled
from stream_nb import Router
from stream_nb_connectors.helpdesks import connection
from stream_nb_connectors.helpdesks.api import Address
from stream_nb_connectors.helpdesks.memory import Memory, Sighting
from stream_nb_connectors.helpdesks.vendor import vendor_named_by
from stream_nb_connectors.notifications import notifier
from stream_nb_connectors.outbox.line import Job
from stream_nb_connectors.outbox.sender import Pace
from tests.helpdesks.loopback import Answer, Loopback, eventually
from tests.helpdesks.rig import REFUND, RULES, Rig
from tests.helpdesks.vendors import Zendesk

# Of a usual desk. It has as many rules, field values and actors as queues.
QUEUES: Final = 50
TICKETS: Final = 3000
_SPOT_CHECKS: Final = 0.04
_CALLS: Final = 7
_DELIVERIES: Final = 50
_TICKETS_FOR_AN_ALERT: Final = 60
_LISTS: Final = (
    *("status", "queues", "segments", "rules", "precision", "actors", "alerts"),
    *("review/page", "review/page?search=zon", "outbox", "metrics"),
)
# Each page, and what it shows last.
_PAGES: Final = {
    "overview": "#latest li",
    "review": "#review-list .choices button",
    "precision": "#queues tbody tr",
    "alerts": "#alert-list > li",
    "manage": "#settings tbody tr",
    "outbox": "#channels tbody tr",
}
_IS_SHOWN: Final = "(last) => document.querySelector(last)?.offsetHeight"

Timing = tuple[str, float]
"""A job, and its milliseconds."""


def _cpu(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return 1000 * (time.process_time() - start)


def _tickets(count: int, queues: int, seed: int) -> list[Ticket]:
    return [
        ticket | {"fields": {"product": f"product-{n % queues}"}, "actor": f"agent-{n % queues}"}
        for n, ticket in enumerate(synthetic.tickets(count, queues=queues, seed=seed))
    ]


def _rules(queues: int) -> list[dict[str, Any]]:
    """A third go by a field's value, and the others by a word, a stem or a phrase."""
    words = [t["text"].split()[1] for t in synthetic.tickets(50 * queues, queues=queues)]
    rare = islice(sorted(set(words), key=lambda word: (-len(word), word)), queues)
    return [
        {"name": f"rule-{n}", "queue": f"queue-{n}"}
        | ({"words": [word, f"{word}s*", f"no {word}"]} if n % 3 else {"fields": {"tag": word}})
        for n, word in enumerate(rare)
    ]


def _routing(examples: list[Ticket], live: list[Ticket], queues: int) -> Iterator[Timing]:
    router, share = Router(spot_checks=0), len(live) // 4
    router.learn_many(examples)
    router.handle(unlabelled(live[:share]))  # The first ones meet stale weights.
    steps = {
        "Route 1,000 tickets": {},
        "The same, with spot checks": {"spot_checks": _SPOT_CHECKS * queues / QUEUES},
        "And with rules": {"rules": _rules(queues)},
    }
    for at, (job, settings) in enumerate(steps.items(), 1):
        router.configure(**settings)
        yield job, _cpu(router.handle, unlabelled(live[at * share :][:share])) * 1000 / share


def _with_new_terms(tickets: Sequence[Ticket]) -> Iterator[Ticket]:
    for n, ticket in enumerate(unlabelled(tickets)):
        topic, place = divmod(n, _TICKETS_FOR_AN_ALERT)
        term = "".join("qx" + chr(ord("a") + int(digit)) for digit in str(topic))
        yield ticket | {"text": f"{ticket['text']} {term}"} if place % 4 == 0 else ticket


def _fill_outbox(rig: Rig, tickets: Sequence[Ticket]) -> None:
    """As if they had come from the helpdesk, and been moved."""
    sightings, now = Memory(rig.runner.outbox, vendor_named_by(rig.settings)).sightings, time.time()
    rows = {}
    for ticket in tickets:
        ticket_id = ticket["id"]
        rows |= sightings.rows(ticket_id, Sighting(now, Address("", ticket_id), True, []))
        moved = Job("move", now - 7200, ticket_id, ticket["label"], "sent")
        rows |= rig.line.rows_for(f"auto/{ticket_id}", moved)
    rig.runner.outbox.write(rows)


def _helpdesk(rig: Rig, web: httpx.Client) -> Iterator[Timing]:
    """Tickets come one at a time, and each is moved before the next."""
    desk = rig.desk

    def announce() -> None:
        headers, body = desk.webhook(desk.open(REFUND, age=0), "created")
        web.post("/webhooks", headers=headers, content=body).raise_for_status()

    def announce_and_move() -> None:
        moves = len(desk.writes)
        announce()
        eventually(lambda: len(desk.writes) > moves)

    yield "A webhook and its write-back", median(_cpu(announce_and_move) for _ in range(_CALLS))
    rig.line.pause(True)
    yield "A webhook", median(_cpu(announce) for _ in range(_DELIVERIES))
    done = len(desk.writes) + _DELIVERIES
    rig.line.pause(False)
    yield (
        "A write-back in a backlog",
        _cpu(eventually, lambda: len(desk.writes) >= done) / _DELIVERIES,
    )


def _notifications(rig: Rig, target: Loopback) -> Iterator[Timing]:
    line = rig.integrations.channels[1]
    sent = min(_DELIVERIES, len(line.waiting()))
    line.pause(False)
    yield "A notification", _cpu(eventually, lambda: len(target.requests) >= sent) / max(sent, 1)
    line.pause(True)


def _lists(rig: Rig, web: httpx.Client, tickets: list[Ticket]) -> Iterator[Timing]:
    """A label comes before each request, so that no answer can be the one before."""

    def label() -> None:
        order = {"ids": [tickets.pop()["id"]], "label": "queue-0", "actor": "agent-0"}
        web.post("/labels", json=order).raise_for_status()

    def get(path: str) -> float:
        label()
        return _cpu(lambda: web.get(path).raise_for_status())

    yield "`POST /labels`", median(_cpu(label) for _ in range(_CALLS))
    for path in _LISTS:
        yield f"`GET /{path}`", median(get(path) for _ in range(_CALLS))
    yield "Idle, for a second", _cpu(time.sleep, 1)


def _pages(url: str) -> Iterator[Timing]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, last in _PAGES.items():
            with browser.new_page() as page:
                session = page.context.new_cdp_session(page)
                session.send("Performance.enable", {"timeDomain": "threadTicks"})
                page.goto(f"{url}/#{name}")
                page.wait_for_function(_IS_SHOWN, arg=last)
                metrics = session.send("Performance.getMetrics")["metrics"]
                seconds = next(m["value"] for m in metrics if m["name"] == "TaskDuration")
            yield f"The page {name.capitalize()}, in the browser", 1000 * seconds


@contextmanager
def _without_pauses() -> Iterator[None]:
    """Those that spare a real helpdesk or chat service."""
    with (
        patch.object(
            connection,
            "vendor_named_by",
            lambda settings: replace(vendor_named_by(settings), seconds_between_writes=0),
        ),
        patch.object(notifier, "_PACE", Pace()),
    ):
        yield


def _timings(bench: Bench, times: int) -> tuple[dict[str, float], str]:
    count, queues = bench.scaled(TICKETS) * times, QUEUES * times
    examples, live = _tickets(count, queues, seed=0), _tickets(count, queues, seed=1)
    timings = dict(_routing(examples, live, queues))
    with (
        _without_pauses(),
        Zendesk() as desk,
        Loopback(lambda _: Answer(200)) as target,
        Rig(desk, bench.new_folder()) as rig,
    ):
        notify = f"json://127.0.0.1:{target.port}"
        rig.start(examples, rules=[*RULES, *_rules(queues)], notify=notify, id_prefix="desk-")
        rig.integrations.channels[1].pause(True)
        web = rig.serve()
        rig.runner.submit([*_with_new_terms(live)])
        _fill_outbox(rig, live)
        timings |= [*_helpdesk(rig, web), *_notifications(rig, target), *_lists(rig, web, live)]
        if shutil.which("chromium"):
            timings |= _pages(str(web.base_url).rstrip("/"))
        return timings, f"{len(rig.runner.router.alerts(count)):,}"


def desk(bench: Bench) -> list[Table]:
    logging.disable(logging.WARNING)
    try:
        (usual, few), (large, many) = _timings(bench, 1), _timings(bench, 10)
    finally:
        logging.disable(logging.NOTSET)
    note = (
        f"Milliseconds. The usual desk has {QUEUES} each of queues, rules, field values and "
        f"actors, and {bench.scaled(TICKETS):,} each of examples, waiting tickets and past "
        f"write-backs. The two desks have {few} and {many} alerts. Times are CPU time, with that "
        "of the client and of a stand-in helpdesk. A page's is that of Chromium's main thread, "
        "until it is shown."
    )
    rows = [[job, f"{before:,.1f}", f"{large[job]:,.1f}"] for job, before in usual.items()]
    return [Table("A large desk", note, ["Job", "Usual", "Ten times"], rows)]

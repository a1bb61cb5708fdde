"""Replay real reassignments, and a team that sends only corrections.

    uv run python -m benchmarks.corrections TICKETS.jsonl.gz

Each ticket has `created_at` and its final `label`; a reassigned one, `first_label` and
`corrected_at`.
"""

import gzip
import heapq
import json
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import click

from stream_nb import Router

Ticket = dict[str, Any]
Labels = Callable[[Ticket, Any], Iterator[tuple[float, str]]]
CONTENT = ("id", "subject", "text", "fields", "created_at")
WEEK, HALF = {"confirm_after": "7d"}, {"trained": 0.5}
NOTICED_AFTER = 86_400  # A misrouting that the file has no time for is corrected a day later.


def seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def as_filed(ticket: Ticket, _: Any) -> Iterator[tuple[float, str]]:
    yield seconds(ticket["created_at"]), ticket.get("first_label", ticket["label"])


def as_reassigned(ticket: Ticket, prediction: Any) -> Iterator[tuple[float, str]]:
    yield from as_filed(ticket, prediction)
    if "corrected_at" in ticket:
        yield seconds(ticket["corrected_at"]), ticket["label"]


def only_mistakes(ticket: Ticket, prediction: Any) -> Iterator[tuple[float, str]]:
    if prediction["label"] != ticket["label"]:
        noticed = seconds(ticket["created_at"]) + NOTICED_AFTER
        known = "corrected_at" in ticket
        yield seconds(ticket["corrected_at"]) if known else noticed, ticket["label"]


def replay(tickets: list[Ticket], labels: Labels, trained: float = 0, **settings: Any) -> str:
    router, due, start = Router(**settings), [], int(trained * len(tickets))
    router.learn_many(tickets[:start])
    tickets = tickets[start:]
    right = automatic = automatic_right = 0
    for ticket in tickets:
        while due and due[0][0] <= seconds(ticket["created_at"]):
            time, ticket_id, label = heapq.heappop(due)
            router.handle([{"id": ticket_id, "label": label, "labeled_at": time}])
        prediction = router.handle([{key: ticket[key] for key in CONTENT if key in ticket}])[0]
        for time, label in labels(ticket, prediction):
            heapq.heappush(due, (time, ticket["id"], label))
        right += prediction["label"] == ticket["label"]
        if prediction["decision"] == "auto":
            automatic += 1
            automatic_right += prediction["label"] == ticket["label"]
    precision = f"{automatic_right / automatic:.1%}" if automatic else "none"
    return f"{right / len(tickets):.1%} | {automatic / len(tickets):.1%} | {precision}"


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
def main(file: str) -> None:
    with (gzip.open if file.endswith(".gz") else open)(file, "rb") as lines:
        tickets = [json.loads(line) for line in lines]
    click.echo("| Labels sent | Accuracy | Automatic | Its precision |\n|---|---|---|---|")
    for name, labels, settings in (
        ("The queue at filing, never corrected", as_filed, {}),
        ("The queue at filing, then each reassignment", as_reassigned, {}),
        ("Only corrections, with `confirm_after`", only_mistakes, WEEK),
        ("The same, with a target of 80%", only_mistakes, WEEK | {"target_precision": 0.8}),
        ("Only corrections, without it", only_mistakes, {}),
        ("Half trained, then only corrections, with it", only_mistakes, HALF | WEEK),
        ("Half trained, then only corrections, without it", only_mistakes, HALF),
    ):
        click.echo(f"| {name} | {replay(tickets, labels, **settings)} |")


if __name__ == "__main__":
    main()

"""`stream-nb inspect`: what the model knows, how precise it is, and what holds it back."""

import json
from collections.abc import Sequence

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from stream_nb.cli.options import origin_of, with_settings
from stream_nb.cli.progress import progress_bar
from stream_nb.cli.queue_table import describe_precision, describe_threshold, queue_table
from stream_nb.cli.reading import read_router
from stream_nb.cli.tables import plain_table
from stream_nb.evaluation.wording import printable
from stream_nb.results import RouterStatus, RuleView, SegmentView
from stream_nb.settings import Settings
from stream_nb.settings.drift import DriftSettings
from stream_nb.settings.engine import EngineSettings
from stream_nb.settings.kafka import KafkaSettings

_SEGMENTS_SHOWN = 20
# Telling terms come from explaining examples, which takes nearly all of the time.
_EXPLAINED, _FEWEST_OF_A_QUEUE, _MOST_OF_A_QUEUE = 10_000, 5, 50


@click.command("inspect")
@click.option("--json", "as_json", is_flag=True, help="Write one JSON object.")
@with_settings(EngineSettings, DriftSettings, KafkaSettings)
def command(as_json: bool, settings: Settings) -> None:
    """Show the precision, overall and by queue, segment and rule; telling terms; and settings."""
    router = read_router(settings, ledger=True)
    status, queues, digest = router.status(), router.queues(), router.digest()
    segments, rules, terms = router.segments(), router.rules(), {}
    each = min(max(_EXPLAINED // max(len(queues), 1), _FEWEST_OF_A_QUEUE), _MOST_OF_A_QUEUE)
    with progress_bar("Reading queues", shown=settings.log_format == "text") as progress:
        for done, queue in enumerate(queues, 1):
            terms[queue["name"]] = router.telling_terms(queue["name"], examples=each)
            progress(done, len(queues))
    in_force = [
        {
            "name": one["name"],
            "value": one["value"],
            "origin": origin_of(one["name"]) or one["origin"],
        }
        for one in router.engine.setting_views()
    ]
    if as_json:
        described = [{**queue, "terms": terms[queue["name"]]} for queue in queues]
        lists = {"queues": described, "segments": segments, "rules": rules, "settings": in_force}
        click.echo(json.dumps({**status, "digest": digest, **lists}))
        return
    rows = [(s["name"], json.dumps(s["value"], ensure_ascii=False), s["origin"]) for s in in_force]
    sections = [
        _summary(status, digest),
        Text("\n".join(map(printable, status["advice"]))),
        queue_table(queues, terms),
        _segments(segments) if len(segments) > 1 or status["held_back"] else None,
        _rules(rules) if rules else None,
        plain_table(("Setting", "Value", "From"), rows),
    ]
    console = Console(highlight=False, markup=False)
    for section in filter(None, sections):
        console.print(section)
        console.print()


def _percent(share: float | None) -> str:
    return "not measured" if share is None else f"{share:.1%}"


def _summary(status: RouterStatus, digest: str) -> Table:
    checks = status["spot_checks"]
    evicted = f"; {status['evicted']:,} evicted" if status["evicted"] else ""
    rows = {
        "Examples": f"{status['examples']:,} in {status['queues']:,} queues{evicted}",
        "Vocabulary": f"{status['features']:,} words and pairs",
        "Waiting": f"{status['waiting_tickets']:,} tickets, {status['waiting_labels']:,} labels",
        "Recent accuracy": _percent(status["accuracy"]),
        "Automatic": _percent(status["automatic_share"]),
        "Target precision": f"{status['target_precision'] * 100:g}%",
        "Auto from confidence": describe_threshold(status["threshold"]),
        "Live precision": describe_precision(status)
        + ("" if status["verified"] else ", unverified"),
        "Spot checks": f"{checks['answered']:,} of the latest {checks['sent']:,} answered",
        "Held back": ", ".join(held["name"] for held in status["held_back"]) or "nothing",
        "Model version": str(status["model_version"]),
        "Digest": digest,
    }
    return plain_table((), rows.items())


def _segments(segments: Sequence[SegmentView]) -> Table:
    rows = [
        (
            one["name"],
            f"{one['automatic']:,}",
            describe_precision(one),
            "held back" * one["held_back"],
        )
        for one in segments[:_SEGMENTS_SHOWN]
    ]
    return plain_table(("Segment", "Automatic", "Live precision", ""), rows)


def _rules(rules: Sequence[RuleView]) -> Table:
    rows = [
        (r["name"], f"{r['matched']:,}", f"{r['automatic']:,}", describe_precision(r))
        for r in rules
    ]
    return plain_table(("Rule", "Matched", "Automatic", "Live precision"), rows)

"""What the engine shows of its size and its precision. Nothing here changes it."""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress
from typing import Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.decision.advice import LATEST, advise
from stream_nb.decision.decider import rule_key
from stream_nb.decision.measuring import Measuring
from stream_nb.decision.outcomes import AUTOMATIC, KEPT, RECENT
from stream_nb.decision.policy import CONFIDENCES, NO_THRESHOLD
from stream_nb.decision.segments import KEYS
from stream_nb.engine.parts import Parts
from stream_nb.results import Measure, Period, QueueView, RouterStatus, RuleView, SegmentView
from stream_nb.spelling import format_time

_MEASURED: Final = 2048  # The latest automatic tickets, behind the overall precision.
_MOST_UNKNOWN: Final = 10
_PERIODS: Final = 24
_SHORTEST_PERIOD: Final = 200


def _threshold(level: int) -> float | None:
    return round(float(CONFIDENCES[level]), 4) if level < NO_THRESHOLD else None


def _sizes(parts: Parts) -> list[int]:
    """Each queue's examples, with those that are still to move to it."""
    queues = parts.ledger.queues
    sizes: list[int] = parts.routing.sizes(len(queues.names)).tolist()
    for old, new in queues.merged.items():
        sizes[new], sizes[old] = sizes[new] + sizes[old], 0
    return sizes


def _by_key(
    measuring: Measuring, column: NDArray[np.integer], keys: Sequence[int], latest: int = _MEASURED
) -> list[Measure]:
    """Measure the latest sure outcomes that have each key, in a column or in any of its slots."""
    distinct, wanted = np.unique(np.array(keys, np.int64), return_inverse=True)
    found = column[measuring.sure]
    hits = np.nonzero(np.isin(found, distinct))
    groups = np.searchsorted(distinct, found[hits])
    order = np.argsort(groups, kind="stable")
    ends = np.cumsum(np.bincount(groups))
    chosen = order[ends[groups[order]] - np.arange(len(order)) <= latest]
    measures = measuring.measures(measuring.sure[hits[0][chosen]], groups[chosen], len(distinct))
    return [measures[group] for group in wanted.tolist()]


@lru_cache(maxsize=2 * _MOST_UNKNOWN)  # It is slow among many queues, and status is polled.
def _hint(name: str, known: tuple[str, ...]) -> str:
    names = {one.casefold(): one for one in known}
    near = difflib.get_close_matches(name.casefold(), names, 1)
    return f" The nearest queue is {names[near[0]]!r}." if near else ""


def unknown_queues(parts: Parts) -> Iterator[str]:
    """Queue names in the settings that no example has."""
    settings, queues, sizes = parts.settings.in_force, parts.ledger.queues, _sizes(parts)
    known = tuple(compress(queues.names, sizes))
    named = {
        "`never_auto`": settings.never_auto,
        "`queue_precision`": list(settings.queue_precision),
        "`costs`": list(settings.costs),
        **{f"The rule {r.name!r}": [r.queue] if r.queue else r.only for r in settings.rules},
    }
    unknown = [
        (setting, name)
        for setting, names in named.items()
        for name in names
        if known and ((queue := queues.find(name)) is None or not sizes[queue])
    ]
    for setting, name in unknown[:_MOST_UNKNOWN]:
        yield f"{setting} names {name!r}, which no label has named.{_hint(name, known)}"
    if others := unknown[_MOST_UNKNOWN:]:
        yield f"Other such names in the settings: {len(others):,}."


def status(parts: Parts) -> RouterStatus:
    settings, entries, stance = parts.settings.in_force, parts.ledger.entries, parts.decider.stance
    measuring, sizes = Measuring(parts.decider), _sizes(parts)
    kinds = measuring.kinds[measuring.live[-LATEST:]]
    known = np.flatnonzero(measuring.is_evidence)
    return {
        "model_version": parts.version,
        "examples": sum(sizes),
        "evicted": parts.ledger.evicted,
        "queues": sum(
            size > 0 and queue not in parts.ledger.queues.retired
            for queue, size in enumerate(sizes)
        ),
        "features": parts.routing.vocabulary(),
        "waiting_tickets": len(entries.tickets),
        "waiting_labels": len(entries.labels),
        "to_review": entries.tickets.count_to_review(),
        "target_precision": settings.target_precision,
        "threshold": _threshold(stance.threshold),
        **measuring.measure(measuring.sure[-_MEASURED:]),
        "verified": measuring.is_verified,
        "spot_checks": {
            "share": stance.checked_share,
            "sent": measuring.checks,
            "answered": measuring.answered,
        },
        "automatic_share": round(float(np.mean(kinds == AUTOMATIC)), 4) if len(kinds) else None,
        "accuracy": measuring.accuracy(known[-RECENT:]),
        "held_back": [parts.decider.describe(key, parts.ledger.queues) for key in stance.held],
        "advice": [
            *unknown_queues(parts),
            *advise(measuring, settings.target_precision, settings.spot_checks > 0),
        ],
    }


def queues(parts: Parts) -> list[QueueView]:
    """The queues that have examples, largest first."""
    decider, queues, measuring = parts.decider, parts.ledger.queues, Measuring(parts.decider)
    measures = _by_key(measuring, measuring.outcomes["queue"], range(len(queues.names)))
    views: list[QueueView] = [
        {
            "name": queues.names[queue],
            "examples": size,
            "retired": queue in queues.retired,
            "target_precision": decider.target_of(KEYS + queue),
            "threshold": None
            if queue in queues.retired
            else _threshold(decider.policy.thresholds[queue]),
            "held_back": KEYS + queue in decider.stance.held,
            **measures[queue],
        }
        for queue, size in enumerate(_sizes(parts))
        if size
    ]
    return sorted(views, key=lambda view: (-view["examples"], view["name"]))


def segments(parts: Parts) -> list[SegmentView]:
    """The common ones: those that are held back, and then the largest."""
    stance, measuring = parts.decider.stance, Measuring(parts.decider)
    names = {key: name for key, name in stance.segment_names.items() if name}
    measures = _by_key(measuring, measuring.outcomes["segments"], list(names))
    views: list[SegmentView] = [
        {"name": name, "held_back": key in stance.held, **measure}
        for (key, name), measure in zip(names.items(), measures, strict=True)
    ]
    return sorted(views, key=lambda view: (not view["held_back"], -view["automatic"], view["name"]))


def rules(parts: Parts) -> list[RuleView]:
    measuring, rules = Measuring(parts.decider), parts.settings.in_force.rules
    keys, column = [rule_key(rule.name) for rule in rules], measuring.outcomes["rule"]
    matched, measures = Counter(column.tolist()), _by_key(measuring, column, keys, KEPT)
    return [
        {
            "name": rule.name,
            "matched": matched[key],
            "definition": rule.model_dump(exclude_defaults=True),
            **measure,
        }
        for rule, key, measure in zip(rules, keys, measures, strict=True)
    ]


def periods(parts: Parts) -> list[Period]:
    """The recent live tickets in equal parts, oldest first."""
    measuring = Measuring(parts.decider)
    count = min(_PERIODS, -(-len(measuring.live) // _SHORTEST_PERIOD))
    found: list[Period] = []
    for places in np.array_split(measuring.live, count) if count else ():
        minute = int(measuring.outcomes["minute"][places[-1]])
        measure = measuring.measure(places[measuring.is_sure[places]])
        found.append(
            {
                "time": format_time(minute * 60) if minute else None,
                "tickets": len(places),
                **measure,
            }
        )
    return found

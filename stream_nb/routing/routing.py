"""The model of one thing predicted: its arrays, and the way from a plan to the kernel."""

import threading
import unicodedata
import zlib
from collections.abc import Mapping, Sequence
from typing import Final

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import release_gil, with_fixed_types
from stream_nb.routing.bins import Bins, binned
from stream_nb.routing.calibration import new_calibration
from stream_nb.routing.disputes import new_disputes, new_search
from stream_nb.routing.execution import ANSWER, Work, execute
from stream_nb.routing.fusion import BARRED, COUNT_TERMS, TERMS, WEIGHTS, Numbers, new_fusion
from stream_nb.routing.inference import Choices, Scratch, State, Top
from stream_nb.routing.meanings import Meanings
from stream_nb.routing.plan import STEP, Plan
from stream_nb.scorers.interface import (
    ALL_TERMS,
    DISTINCT,
    EXAMPLES,
    MODELS,
    SHARES,
    SUM,
    Scoring,
    Tables,
)
from stream_nb.settings.engine import MOST_QUEUES, EngineSettings
from stream_nb.tables.arithmetic import LANES
from stream_nb.tables.counts import CELLS_USED, WIDTH, Counts
from stream_nb.tables.storage import checksum, compacted, counts_from, new_counts, widen, with_room
from stream_nb.text.characters import TABLE
from stream_nb.text.features import FEATURE, FEATURES_VERSION, MAX_FEATURES, SEEN_SLOTS, UNSEEN
from stream_nb.text.tokens import Tokeniser

Arrays = Mapping[str, NDArray[np.generic]]

_QUEUES: Final = MOST_QUEUES + LANES  # Arrays by queue are this long; unused pages cost nothing.
_MANY_STEPS: Final = 128
_SHARES_AS_BYTES: Final = np.dtype((np.void, SHARES.itemsize))
_NO_CONTRIBUTIONS: Final = np.zeros((0, 2))
_ALLOW_ALL: Final = np.ones((1, 1), np.bool_)
_execute = with_fixed_types(execute)


class Fit(msgspec.Struct):
    """What calibration has learned. Terms are named, so that scorers can come and go."""

    terms: list[str]
    weights: list[float]
    curvature: list[list[float]]


def _new_tables() -> Tables:
    return Tables(new_counts(), np.zeros((EXAMPLES + 1, _QUEUES - DISTINCT), np.int64))


def _scoring(settings: EngineSettings) -> Scoring:
    formula = zlib.crc32(settings.alpha.hex().encode()) >> 1 | 1
    return Scoring(MODELS[settings.model], settings.alpha, formula)


class _Room(threading.local):
    """What a thread needs to run plans."""

    def __init__(self) -> None:
        self.tokenise = Tokeniser()
        self._scratch: Scratch | None = None

    def scratch(self, width: int) -> Scratch:
        if self._scratch is None or len(self._scratch.belief) != width:
            self._scratch = Scratch(
                TABLE,
                np.zeros(MAX_FEATURES, FEATURE),
                np.full(SEEN_SLOTS, UNSEEN, np.int16),
                new_search(),
                terms=np.zeros((TERMS, width), np.float32),
                belief=np.zeros(width, np.float32),
                spare=np.zeros(width, np.float32),
            )
        return self._scratch


def _allowed(plan: Plan, answers: NDArray[np.void]) -> NDArray[np.bool_]:
    """A row for each set of queues that some answer is limited to."""
    rows = {queues: row for row, queues in enumerate(set(plan.allowed.values()), 1)}
    allowed = np.zeros((len(rows) + 1, max(max(q, default=0) for q in rows) + 1), np.bool_)
    for queues, row in rows.items():
        allowed[row, list(queues)] = True
    answers["allowed"][list(plan.allowed)] = [rows[queues] for queues in plan.allowed.values()]
    return allowed


class Routing:
    def __init__(self, settings: EngineSettings) -> None:
        self._room = _Room()
        self._bins: Bins = settings.bins
        self.meanings = Meanings()
        choices = Choices(
            is_open=np.zeros(_QUEUES, np.bool_),
            mask=np.full(_QUEUES, BARRED),
            costs=np.ones(_QUEUES, np.float32),
        )
        self.state = State(
            _new_tables(),
            new_fusion(),
            new_calibration(COUNT_TERMS),
            new_calibration(TERMS),
            new_disputes(),
            choices,
            _scoring(settings),
        )

    def configure(self, settings: EngineSettings) -> None:
        """If this changes `counted_with`, the tables must be counted again."""
        self._bins = settings.bins
        self.state = self.state._replace(scoring=_scoring(settings))

    def run(self, plan: Plan, top: int, explaining: bool) -> Work:
        """Carry out a plan. The tokens in the result are valid until the thread's next one.

        Several threads may run plans at once, if those only predict and have no vectors.
        """
        contents = [binned(c, self._bins) for c in plan.contents] if self._bins else plan.contents
        batch, answers = self._room.tokenise(contents), np.zeros(plan.answers, ANSWER)
        steps = np.frombuffer(bytearray().join(plan.steps), STEP)
        examples = int(self.state.tables.sums[EXAMPLES, SUM]) if plan.vectors else 0
        work = Work(
            batch,
            steps,
            np.frombuffer(bytearray().join(plan.shares), SHARES),
            _allowed(plan, answers) if plan.allowed else _ALLOW_ALL,
            self.meanings.follow(plan, steps, examples, explaining),
            answers,
            Top(np.empty(plan.answers * top, np.int64), np.empty(plan.answers * top)),
            np.zeros((batch.first[-1], 2)) if explaining else _NO_CONTRIBUTIONS,
        )
        done, features, queue = self._execute(work, 0)
        while done < len(work.steps):
            counts, sums = self.state.tables
            widen(counts, queue)
            self._use(with_room(counts, features) if features else counts, sums)
            done, features, queue = self._execute(work, done)
        if plan.entries:
            shares = work.shares.view(_SHARES_AS_BYTES).tolist()
            for ticket, entry in plan.entries.values():
                entry.shares = shares[ticket] if entry.queue >= 0 else b""
        return work

    def _execute(self, work: Work, start: int) -> tuple[int, int, int]:
        scratch = self._room.scratch(self.state.tables.counts.usage.item(WIDTH))
        if len(work.steps) - start >= _MANY_STEPS:
            release_gil()
        return _execute(self.state, scratch, work, start)

    def _use(self, counts: Counts, sums: NDArray[np.int64]) -> None:
        self.state = self.state._replace(tables=Tables(counts, sums))

    def set_queues(self, is_open: Sequence[bool], costs: Mapping[int, float]) -> None:
        choices, known = self.state.choices, len(is_open)
        choices.is_open[:known] = is_open
        choices.mask[:known] = np.where(
            choices.is_open[:known] & (self.sizes(known) > 0), 0, BARRED
        )
        choices.costs[:known] = 1
        choices.costs[list(costs)] = list(costs.values())

    def sizes(self, queues: int) -> NDArray[np.int64]:
        """The number of examples of each of the first so many queues."""
        return self.state.tables.sums[EXAMPLES, :queues]

    def vocabulary(self) -> int:
        """Distinct words, word pairs and subject words in the examples."""
        return int(self.state.tables.sums[ALL_TERMS, DISTINCT])

    def digest(self) -> str:
        """Equal for equal tables, in whatever order they were counted."""
        counts, sums = self.state.tables
        return f"{checksum(counts):016x}{zlib.crc32(sums.tobytes()):08x}"

    def _fusion(self, with_vectors: bool) -> tuple[list[str], Numbers, Numbers]:
        fusion, state = self.state.fusion, self.state
        if with_vectors:
            return list(WEIGHTS), fusion.with_vectors, state.vector_calibration.curvature
        return list(WEIGHTS)[:COUNT_TERMS], fusion.learned, state.calibration.curvature

    def fit(self, with_vectors: bool = False) -> Fit:
        terms, weights, curvature = self._fusion(with_vectors)
        return Fit(terms, weights.tolist(), curvature[:, : len(terms)].tolist())

    def set_fit(self, fit: Fit, with_vectors: bool = False) -> None:
        terms, weights, curvature = self._fusion(with_vectors)
        shared = [name for name in fit.terms if name in terms]
        theirs, ours = [*map(fit.terms.index, shared)], [*map(terms.index, shared)]
        weights[ours] = np.array(fit.weights)[theirs]
        curvature[np.ix_(ours, ours)] = np.array(fit.curvature)[np.ix_(theirs, theirs)]

    def arrays(self) -> Arrays:
        """What else it has learned that the ledger does not hold. Writing to these restores it."""
        return {
            "disputes": self.state.disputes.records,
            "disputed": self.state.disputes.written,
        }

    def counted_with(self) -> str:
        """Everything besides the ledger that the tables depend on."""
        bins = msgspec.json.encode(self._bins, order="sorted").decode()
        return f"{FEATURES_VERSION} {unicodedata.unidata_version} {bins}"

    def clear_tables(self) -> None:
        self.state.choices.mask[:] = BARRED
        self.meanings.embedding.clear()
        self._use(*_new_tables())

    def tables(self) -> Arrays:
        """The tables as plain arrays, with nothing left of features that are gone."""
        self._use(compacted(self.state.tables.counts), self.state.tables.sums)
        (slots, cells, _, usage), sums = self.state.tables
        return {
            "slots": slots,
            "cells": cells[: usage[CELLS_USED]],
            "usage": usage,
            "sums": sums[:, : usage[WIDTH]],
            "totals": sums[:, DISTINCT:],
        }

    def set_tables(self, arrays: Arrays) -> None:
        """The reverse of `tables`. Call `set_queues` after it."""
        sums = _new_tables().sums
        sums[:, : arrays["usage"][WIDTH]], sums[:, DISTINCT:] = arrays["sums"], arrays["totals"]
        self._use(counts_from(arrays["slots"], arrays["cells"], arrays["usage"]), sums)

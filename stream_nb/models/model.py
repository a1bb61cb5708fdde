"""The model's arrays, and the way from a plan to the kernel."""

import unicodedata
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import with_fixed_types
from stream_nb.models.believing import Scratch, State
from stream_nb.models.bins import Bins, binned
from stream_nb.models.decision import Choices, Top
from stream_nb.models.disputes import new_disputes
from stream_nb.models.evidence import (
    DOUBTED,
    DOUBTED_IN_SILENCE,
    GROUP,
    KEPT,
    LEVELS,
    NEVER_AUTO,
    OUTCOME,
    Evidence,
    retally,
)
from stream_nb.models.execution import VERDICT, Work, execute
from stream_nb.models.fusion import (
    BARRED,
    FUSED,
    LEARNED_ROWS,
    MULTINOMIAL,
    SCORE_ROWS,
    TEXTBOOK,
    new_fusion,
)
from stream_nb.models.plan import CARD, STEP, Plan
from stream_nb.models.scoring import (
    ALL_TERMS,
    DISTINCT,
    EXAMPLES,
    Recipe,
    Tables,
)
from stream_nb.settings.engine import MOST_QUEUES, EngineSettings
from stream_nb.tables.arithmetic import LANES
from stream_nb.tables.counts import CELLS_USED, WIDTH, Counts
from stream_nb.tables.storage import checksum, counts_from, new_counts, widen, with_room
from stream_nb.text.characters import TABLE
from stream_nb.text.features import FEATURE, FEATURES_VERSION, MAX_FEATURES, SEEN_SLOTS, UNSEEN
from stream_nb.text.tokens import Tokeniser

Arrays = Mapping[str, NDArray[Any]]

_MODELS: Final = {"fused": FUSED, "textbook": TEXTBOOK, "multinomial": MULTINOMIAL}
_QUEUES: Final = MOST_QUEUES + LANES  # Arrays by queue are this long; unused pages cost nothing.
_PAGE: Final = 4096
_NO_CONTRIBUTIONS: Final = np.zeros((0, 2))
_execute = with_fixed_types(execute)


def _new_tables() -> Tables:
    return Tables(new_counts(), np.zeros((EXAMPLES + 1, _QUEUES - DISTINCT), np.int64))


class Model:
    def __init__(self, settings: EngineSettings) -> None:
        self._settings = settings
        self._tokenise = Tokeniser()
        self.bins: Bins = settings.bins
        targets = [settings.target_precision, *settings.queue_precision.values()]
        doubted = DOUBTED_IN_SILENCE if settings.confirm_after else DOUBTED
        self.state = State(
            _new_tables(),
            new_fusion(),
            Evidence(
                outcomes=np.zeros(KEPT, OUTCOME),
                recorded=np.zeros(1, np.int64),
                tallies=np.zeros((len(targets), LEVELS, 2), np.int32),
                groups=np.array([(target, doubted, LEVELS) for target in targets], GROUP),
                group_of=np.zeros(_QUEUES, np.int16),
            ),
            new_disputes(),
            Choices(
                is_open=np.zeros(_QUEUES, np.bool_),
                bars=np.full(_QUEUES, BARRED),
                costs=np.ones(_QUEUES, np.float32),
            ),
            Recipe(
                _MODELS[settings.model],
                settings.alpha,
                formula=zlib.crc32(settings.alpha.hex().encode()) >> 1 | 1,
            ),
            Scratch(
                TABLE,
                np.zeros(MAX_FEATURES, FEATURE),
                np.full(SEEN_SLOTS, UNSEEN, np.int16),
                np.zeros((SCORE_ROWS, LANES), np.float32),
            ),
        )

    def run(self, plan: Plan, top: int, explaining: bool) -> Work:
        """Carry out a plan. The tokens in the result are valid until the next one."""
        contents = [binned(c, self.bins) for c in plan.contents] if self.bins else plan.contents
        batch = self._tokenise(contents)
        steps, places = np.frombuffer(b"".join(plan.steps), STEP), len(plan.shown) + 1
        work = Work(
            batch,
            steps,
            np.frombuffer(bytearray().join(plan.cards), CARD),
            np.zeros(len(steps), VERDICT),
            Top(np.empty(places * top, np.int64), np.empty(places * top)),
            np.empty(places * 2, np.int64),
            np.zeros((batch.first[-1], 2)) if explaining else _NO_CONTRIBUTIONS,
        )
        done, features, queue = _execute(self.state, work, 0)
        while done < len(steps):
            counts, sums = self.state.tables
            widen(counts, queue)
            self._use(with_room(counts, features) if features else counts, sums)
            done, features, queue = _execute(self.state, work, done)
        return work

    def _use(self, counts: Counts, sums: NDArray[np.int64]) -> None:
        scores = np.zeros((SCORE_ROWS, counts.usage[WIDTH]), np.float32)
        scratch = self.state.scratch._replace(scores=scores)
        self.state = self.state._replace(tables=Tables(counts, sums), scratch=scratch)

    def set_queues(self, is_open: Sequence[bool], find: Callable[[str], int | None]) -> None:
        """Apply the queues' states, and the settings that name queues."""
        choices, evidence, known = self.state.choices, self.state.evidence, len(is_open)
        choices.is_open[:known] = is_open
        has_examples = self.state.tables.sums[EXAMPLES, :known] > 0
        choices.bars[:known] = np.where(choices.is_open[:known] & has_examples, 0, BARRED)
        choices.costs[:known], evidence.group_of[:known] = 1, 0
        groups = {name: group for group, name in enumerate(self._settings.queue_precision, 1)}
        for name, group in (groups | dict.fromkeys(self._settings.never_auto, NEVER_AUTO)).items():
            if (queue := find(name)) is not None:
                evidence.group_of[queue] = group
        for name, cost in self._settings.costs.items():
            if (queue := find(name)) is not None:
                choices.costs[queue] = cost
        retally(evidence)

    def features(self) -> int:
        """The vocabulary: distinct words, word pairs and subject words in the examples."""
        return int(self.state.tables.sums[ALL_TERMS, DISTINCT])

    def digest(self) -> str:
        """Equal for equal tables, in whatever order they were counted."""
        counts, sums = self.state.tables
        return f"{checksum(counts):016x}{zlib.crc32(sums.tobytes()):08x}"

    def _logs(self) -> dict[str, NDArray[Any]]:
        """What the model has learned that the ledger does not hold."""
        evidence, disputes = self.state.evidence, self.state.disputes
        return {
            "fusion": self.state.fusion[:LEARNED_ROWS].reshape(-1),
            "outcomes": evidence.outcomes,
            "recorded": evidence.recorded,
            "disputes": disputes.records[:-1],
            "disputed": disputes.written,
        }

    def learned(self) -> dict[str, bytes]:
        """That knowledge in pages, so that one label changes few of them."""
        return {
            f"{name}/{start // _PAGE}": data[start : start + _PAGE]
            for name, array in self._logs().items()
            if (data := array.tobytes())
            for start in range(0, len(data), _PAGE)
        }

    def adopt(self, key: str, page: bytes) -> None:
        """Take up one page of another's `learned`. Call `set_queues` after the last."""
        name, _, number = key.partition("/")
        if (array := self._logs().get(name)) is not None:
            array.view(np.uint8)[int(number) * _PAGE :][:_PAGE] = np.frombuffer(page, np.uint8)

    def counted_with(self) -> str:
        """Everything besides the ledger that the tables depend on."""
        bins = msgspec.json.encode(self.bins, order="sorted").decode()
        return f"{FEATURES_VERSION} {unicodedata.unidata_version} {bins}"

    def clear_tables(self) -> None:
        self.state.choices.bars[:] = BARRED
        self._use(*_new_tables())

    def tables(self) -> Arrays:
        """The tables as plain arrays, with nothing left of features that are gone."""
        self._use(with_room(self.state.tables.counts), self.state.tables.sums)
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

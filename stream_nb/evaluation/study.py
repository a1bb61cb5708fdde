"""Run every replay that an evaluation needs, and gather the report."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from stream_nb.errors import InputError
from stream_nb.evaluation import findings, metrics
from stream_nb.evaluation.cautions import cautions
from stream_nb.evaluation.encoding import RememberingEncoder
from stream_nb.evaluation.export import Row, collect
from stream_nb.evaluation.leaks import find_leaks
from stream_nb.evaluation.overlaps import find_overlaps
from stream_nb.evaluation.recommendation import Candidate, recommend
from stream_nb.evaluation.replay import (
    Desk,
    Replay,
    View,
    corrections_only,
    fields_only,
    largest_queue,
    route,
    text_only,
    whole,
)
from stream_nb.evaluation.report import (
    Automation,
    EncoderEffect,
    EncoderRun,
    Leak,
    Method,
    Report,
    Scores,
)
from stream_nb.evaluation.schedule import LabelDelay, Order, plan
from stream_nb.evaluation.spool import Spool
from stream_nb.evaluation.trial import Trial
from stream_nb.settings import STORED, Settings
from stream_nb.settings.inputs import FileSettings
from stream_nb.spelling import as_text, format_time

TARGETS: Final = (0.8, 0.9, 0.95, 0.99)
RECENT_SHARE: Final = 0.2
EARLY_TICKETS: Final = 1000
ROUTER: Final = "Router"
COMPLEMENT: Final = "Textbook Complement NB"
BASELINES: Final = (
    (COMPLEMENT, "textbook", text_only),
    ("Multinomial NB", "multinomial", text_only),
    ("Categorical NB, fields alone", "textbook", fields_only),
)
_READING: Final = (*FileSettings.model_fields, "ignore_actors")

Reader = Callable[[str, Settings], Iterator[Row]]


def _name_of(path: str) -> str:
    return "stdin" if path == "-" else as_text(Path(path).name)


def _changed(settings: Settings, **changes: object) -> Settings:
    """Only the first replay's alerts are reported, so the others raise none."""
    return settings.model_copy(update={"sensitivity": 0.0, **changes})


@dataclass
class Study:
    """The question that `stream-nb evaluate` was asked."""

    read_rows: Reader
    path: str
    settings: Settings
    test_path: str | None = None
    label_delay: LabelDelay = None
    order: Order | None = None
    alphas: Sequence[float] = ()
    variants: Sequence[tuple[str, Settings]] = ()
    progress: Callable[[int, int], None] | None = None
    """Hears of the replays that are done, and of the most that there can be."""
    _replays: int = 0
    _leaks: list[Leak] = field(default_factory=list)
    _spool: Spool = field(default_factory=Spool)
    _load: Callable[[str], RememberingEncoder] = field(
        default_factory=lambda: cache(RememberingEncoder)
    )

    def report(self) -> Report:
        with closing(self._spool):
            for settings in self._all_settings:
                if settings.encoder:  # A bad name is known before the export is read.
                    self._load(settings.encoder)
            return self._report()

    def _report(self) -> Report:
        settings, trial = self.settings, self._read(self.settings)
        self._leaks = find_leaks(trial.export.cases)
        replay = self._replay(trial, settings)
        automation, seconds = zip(*self._at_targets(trial, replay), strict=True)
        candidates = [*self._with_alphas(trial), *self._with_variants(trial)]
        comparisons = [*(one.scores for one in candidates), *self._textbook_with_alphas(trial)]
        # The tickets that wait in the last of these leave the most memory behind.
        baselines, corrected = list(self._baselines(trial)), self._with_corrections_only(trial)
        outcomes = trial.scored_part(replay)
        recent = outcomes.only(slice(int((1 - RECENT_SHARE) * len(trial.scored)), None))
        # While it knows little, the router confuses every pair of queues.
        trained = outcomes.only(slice(0 if trial.held_out else len(trial.scored) // 4, None))
        report = Report(
            method=self._method(trial),
            warnings=[*cautions(trial, self._leaks), *replay.unknown_queues],
            leaks=self._leaks,
            target_precision=settings.target_precision,
            settings=settings.model_dump(mode="json", include=set(STORED)),
            rules=[findings.rule_scores(outcomes, rule.name) for rule in settings.rules],
            router=trial.scores(ROUTER, replay),
            recent_accuracy=None if trial.held_out else metrics.accuracy(recent),
            baselines=baselines,
            comparisons=comparisons,
            encoder=self._encoder_effect(trial, replay, min(seconds)) if settings.encoder else None,
            automation=list(automation),
            corrections_only=corrected,
            advice=replay.advice,
            calibration=metrics.reliability(outcomes),
            coverage=metrics.coverage(outcomes),
            queues=findings.queue_scores(outcomes, trial.queues),
            weakest=findings.weakest_queues(outcomes, trial.queues, trial.scored),
            overlaps=find_overlaps(trial.learned + trial.held_out, trained, trial.queues),
            confusions=findings.confused_pairs(outcomes, trial.queues, trial.scored),
            alerts=replay.alerts,
        )
        report.recommended = recommend(report, settings, candidates)
        return report

    @property
    def _all_settings(self) -> list[Settings]:
        return [self.settings, *(variant for _, variant in self.variants)]

    @property
    def _targets(self) -> list[float]:
        return sorted({*TARGETS, self.settings.target_precision})

    def _read(self, settings: Settings) -> Trial:
        export = collect(self.read_rows(self.path, settings), settings.ignore_actors, self._spool)
        if self.test_path is not None:
            rows = self.read_rows(self.test_path, settings)
            test = collect(rows, settings.ignore_actors, self._spool)
            if not test.cases:
                raise InputError(f"{self.test_path} has no tickets; expected some to score")
            export.hold_out(test)
        named = [rule.queue for one in self._all_settings for rule in one.rules if rule.queue]
        named += [queue for one in self._all_settings for queue in one.descriptions]
        schedule = plan(export.cases, self.label_delay, self.order)
        return Trial(export, schedule, self.settings.costs, named)

    def _replay(
        self, trial: Trial, settings: Settings, view: View = whole, desk: Desk | None = None
    ) -> Replay:
        if self.progress:
            compared = 2 * len(self.alphas) + len(self.variants) + bool(self.settings.encoder)
            self.progress(self._replays, 1 + len(self._targets) + len(BASELINES) + compared)
        self._replays += 1
        return route(trial.schedule, trial.queues, settings, view, desk, self._load)

    def _at_targets(self, trial: Trial, own: Replay) -> Iterator[tuple[Automation, float]]:
        """Thresholds are learned along the way, so each takes a replay. Also gives its time."""
        for target in self._targets:
            replay = own
            if target != self.settings.target_precision:
                replay = self._replay(trial, _changed(self.settings, target_precision=target))
            yield trial.automation(target, replay), replay.seconds

    def _with_corrections_only(self, trial: Trial) -> Automation:
        replay = self._replay(trial, _changed(self.settings), desk=corrections_only)
        return trial.automation(self.settings.target_precision, replay)

    def _encoder_effect(self, trial: Trial, replay: Replay, seconds: float) -> EncoderEffect:
        """`seconds` are of the quickest replay, since the first also compiles and watches drift."""
        name, tickets = self.settings.encoder, len(trial.schedule.cases)
        plain = self._replay(trial, _changed(self.settings, encoder=""))
        early = min(EARLY_TICKETS, len(trial.learned))

        def run(title: str, replay: Replay, seconds: float) -> EncoderRun:
            accuracy = float(replay.outcomes.right[:early].mean())
            return EncoderRun(trial.scores(title, replay), accuracy, seconds)

        return EncoderEffect(
            name,
            early,
            run("With the encoder", replay, seconds / tickets + self._load(name).seconds_per_text),
            run("Without it", plain, plain.seconds / tickets),
        )

    def _baseline(self, name: str, trial: Trial, view: View, **changes: object) -> Scores:
        plain = _changed(self.settings, costs={}, rules=[], encoder="", descriptions={}, **changes)
        return trial.scores(name, self._replay(trial, plain, view))

    def _baselines(self, trial: Trial) -> Iterator[Scores]:
        for name, model, view in BASELINES:
            if trial.offers(view):
                yield self._baseline(name, trial, view, model=model)
        yield trial.scores("Largest queue", largest_queue(trial.schedule, trial.queues))

    def _textbook_with_alphas(self, trial: Trial) -> Iterator[Scores]:
        for alpha in self.alphas if trial.offers(text_only) else ():
            name = f"{COMPLEMENT}, alpha {alpha:g}"
            yield self._baseline(name, trial, text_only, model="textbook", alpha=alpha)

    def _candidate(self, name: str, trial: Trial, settings: Settings) -> Candidate:
        return Candidate(trial.scores(name, self._replay(trial, _changed(settings))), settings)

    def _with_alphas(self, trial: Trial) -> Iterator[Candidate]:
        for alpha in self.alphas:
            settings = self.settings.model_copy(update={"alpha": alpha})
            yield self._candidate(f"{ROUTER}, alpha {alpha:g}", trial, settings)

    def _with_variants(self, trial: Trial) -> Iterator[Candidate]:
        known = {leak.field for leak in self._leaks}
        for name, settings in self.variants:
            if all(getattr(settings, key) == getattr(self.settings, key) for key in _READING):
                yield self._candidate(name, trial, settings)
                continue
            reread = self._read(settings)
            added = [leak for leak in find_leaks(reread.export.cases) if leak.field not in known]
            self._leaks += [replace(leak, added_by=name) for leak in added]
            labels, own = (Counter(case.label for case in one.scored) for one in (reread, trial))
            is_fair = labels == own and not added
            yield self._candidate(name, reread, settings)._replace(is_fair=is_fair)

    def _method(self, trial: Trial) -> Method:
        cases = trial.schedule.cases
        times = [case.created_at for case in cases if case.created_at is not None]
        return Method(
            file=_name_of(self.path),
            test_file=self.test_path and _name_of(self.test_path),
            tickets=len(cases),
            learned=len(trial.learned),
            scored=len(trial.scored),
            queues=len(trial.final_queues),
            rejected=trial.export.rejected,
            scoring="held_out" if trial.held_out else "progressive",
            order=trial.schedule.order,
            is_order_given=self.order is not None,
            undated=sum(case.created_at is None and not case.held_out for case in cases),
            label_timing=trial.schedule.label_timing,
            first_ticket_at=format_time(min(times)) if times else None,
            last_ticket_at=format_time(max(times)) if times else None,
        )

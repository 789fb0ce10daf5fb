"""The rungs above the log: probing a model, and proving what its rules imply."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib.util import find_spec

import numpy as np
import pandas as pd

from monitoring.config.monitor import Monitor
from monitoring.config.rules import Input
from monitoring.conformance.claims import Claim, claim_of
from monitoring.conformance.duties import Duty
from monitoring.conformance.evidence import Evidence, Inputs, Proved, Unattainable, Unsettled
from monitoring.conformance.probing import admitted, probe
from monitoring.conformance.scan import WHOLE, Selection, batch_rows
from monitoring.errors import InputError
from monitoring.probes.access.predictor import Predictor, has_model, open_model
from monitoring.probes.decisions import Decisions, higher_is_worse, sample
from monitoring.probes.log import read_decisions
from monitoring.rules.scorecard import Scorecard, scorecard
from monitoring.rules.syntax import Call, names, walk
from monitoring.rules.values import TRUE

_SAMPLE_ROWS = 2000
# A model that is only called may sit behind a few manual corrections. Rules get no such slack.
_MOST_DISAGREEMENT = 0.01


@dataclass
class Climber:
    """Reads the log and calls the model only when asked, and once for all batches."""

    monitor: Monitor
    selection: Selection
    _fit: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    _sometimes_empty: set[str] = field(default_factory=set)
    _rungs: dict[str, list[Evidence]] = field(default_factory=dict)

    def rungs(self, duty: Duty, batch: str) -> list[Evidence]:
        if not has_model(self.monitor):
            return [] if duty.requirement.require else [Unattainable(("model",))]
        logged = self._logged
        if isinstance(logged, Unsettled):
            return [logged]
        claim = claim_of(self.monitor, duty, list(logged.inputs))
        if not isinstance(claim, Claim):
            return [claim] if claim else []
        fit = self._fit[batch]
        if not fit["rows"]:
            return [Unsettled("probed", "The log has no decision to compare the model with.")]
        if fault := self._misfit(fit):
            return [Unsettled("proved", fault)]
        if duty.id not in self._rungs:
            self._rungs[duty.id] = list(self._climb(claim, logged, fit["rows"]))
        found = self._rungs[duty.id]
        return [replace(r, reproduced=fit["rows"]) if isinstance(r, Proved) else r for r in found]

    @cached_property
    def _card(self) -> Scorecard | None:
        return scorecard(self.monitor) if self.monitor.model and self.monitor.model.rules else None

    @cached_property
    def _logged(self) -> Decisions | Unsettled:
        try:
            return sample(self._compared(), _SAMPLE_ROWS, self.monitor.seed)
        except InputError as error:
            return Unsettled(
                "probed", f"The model's inputs cannot be read: {error.problems[0].message}."
            )

    def _compared(self) -> Iterator[Decisions]:
        """Yields the log, noting for each batch how far declared rules reproduce it."""
        monitor, card, batches = self.monitor, self._card, self.selection.batches
        for chunk in read_decisions(monitor, self.selection.span, parts=self.selection.parts):
            faults, groups = {}, {WHOLE: np.arange(len(chunk))}
            if batches is not None and len(chunk):
                stamps = chunk.facts["time"].dt.tz_localize(None).to_numpy("datetime64[us]")
                found = batch_rows(stamps.view(np.int64), monitor.calendar)
                groups = {key: rows for key, rows in found if key in batches}
            if card and monitor.model and len(chunk):
                scores = card(chunk.inputs)
                favorable = (scores >= monitor.model.threshold) != higher_is_worse(monitor)
                faults["differ"] = np.isnan(scores) | (favorable != chunk.favorable)
                faults["outside"] = ~admitted(chunk.inputs, card.domains, card.kinds)
                self._sometimes_empty |= set(chunk.inputs.columns[chunk.inputs.isna().any()])
            for key, rows in groups.items():
                self._fit[key].update({name: int(f[rows].sum()) for name, f in faults.items()})
                self._fit[key].update(rows=len(rows))
            yield chunk.take(np.sort(np.concatenate([np.empty(0, int), *groups.values()])))

    @staticmethod
    def _misfit(fit: Counter[str]) -> str | None:
        if fit["differ"]:
            return (
                f"The rules do not reproduce {fit['differ']:,} of {fit['rows']:,} logged "
                "decisions, so a proof would be about another model. Correct `model.rules`, or "
                "pick the dates on which they were in use."
            )
        if fit["outside"]:
            return (
                f"{fit['outside']:,} of {fit['rows']:,} logged decisions lie outside "
                "`model.rules.inputs`, so a proof would leave real cases out. Widen it."
            )
        return None

    def _climb(self, claim: Claim, logged: Decisions, reproduced: int) -> Iterator[Evidence]:
        monitor, card = self.monitor, self._card
        try:
            with open_model(monitor, logged) as model:
                trials, domains = monitor.conformance.trials, card.domains if card else {}
                yield probe(claim, model, logged.inputs, domains, trials, monitor.seed)
                if card and find_spec("z3"):
                    yield self._prove(claim, card, model, reproduced)
                elif not card:
                    yield from _unless_faithful(model, logged)
        except InputError as failure:
            yield Unsettled("probed", f"The model could not be run: {failure}")

    def _prove(self, claim: Claim, card: Scorecard, model: Predictor, reproduced: int) -> Evidence:
        from monitoring.conformance.prover import Prover

        assert self.monitor.model
        guards = [
            node.arguments[0]
            for tree in (card.score, claim.premise, claim.require)
            for node in walk(tree)
            if isinstance(node, Call) and node.function in ("present", "otherwise")
        ]
        optional = {*self._sometimes_empty, *names(*guards)}
        domains = {name: card.domains.get(name, Input()) for name in claim.kinds}
        for name in optional & domains.keys():
            domains[name] = domains[name].model_copy(update={"optional": True})
        timeout = self.monitor.conformance.solver_timeout
        prover = Prover(card, claim, domains, self.monitor.model.threshold, model.mirrored, timeout)
        return prover.prove(reproduced, partial(_replay, claim, model))


def _replay(claim: Claim, model: Predictor, people: list[Inputs]) -> list[Inputs] | None:
    applies, result, scores = claim.judge([pd.DataFrame([inputs]) for inputs in people], model)
    if not applies[0] or result[0] == TRUE:
        return None
    return [
        {"score": None, "favorable": None}
        if np.isnan(score[0])
        else {"score": float(score[0]), "favorable": bool(model.favorable(score)[0])}
        for score in scores
    ]


def _unless_faithful(model: Predictor, logged: Decisions) -> Iterator[Unsettled]:
    scores = model.attempt(logged.inputs)
    differ = int((np.isnan(scores) | (model.favorable(scores) != logged.favorable)).sum())
    if differ > _MOST_DISAGREEMENT * len(logged):
        yield Unsettled(
            "probed",
            f"The model does not reproduce {differ:,} of {len(logged):,} sampled decisions, so it "
            "may not be the one that made them. Check `model.threshold` and the dates.",
        )

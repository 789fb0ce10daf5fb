"""Fairwatch's own record of a monitor, as evidence for monitoring, logging and incident duties."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import get_args

import numpy as np
import sqlalchemy as sa

from monitoring.config.monitor import Monitor, Weekday
from monitoring.conformance.scan import rows_by_batch
from monitoring.periods import Span
from monitoring.rules.clocks import microseconds
from monitoring.rules.values import Lists, Texts, Value, truth
from monitoring.sources.parts import Part
from monitoring.store.batches import (
    Revision,
    current_revisions,
    load_context,
    load_counts,
    load_gates,
)
from monitoring.store.database import Store
from monitoring.store.incidents import list_incidents, timeline
from monitoring.store.outbox import outbox
from monitoring.store.records import find_records

Records = tuple[np.ndarray, Callable[[str], Value]]
"""The moment of each record, and its fields by name."""

_PROBES = {"corruption_tested_at": "corruption", "perturbation_tested_at": "boundary"}


def _times(moments: Iterable[datetime | None]) -> np.ndarray:
    return np.array([microseconds(moment) if moment else np.nan for moment in moments])


def _rows_with_a_time(db: sa.Connection, revision: Revision) -> int:
    if revision.rows == revision.rows_read:
        return revision.rows
    rows = load_counts(db, revision.id).rows
    return rows["read"] - rows["left_out:time"] - rows["left_out:malformed"]


@dataclass
class History:
    store: Store
    monitor: Monitor
    span: Span
    now: datetime
    running: bool = False
    """During a run, batches after the newest stored one are on their way, not overdue."""
    parts: Sequence[Part] | None = None

    @cached_property
    def revisions(self) -> dict[str, Revision]:
        with self.store.read() as db:
            stored = current_revisions(db, self.monitor.name)
        return {r.batch: r for r in stored if self.span.overlaps(r.period_start, r.period_end)}

    @cached_property
    def due_until(self) -> datetime:
        """A batch has one more period, after its grace, in which to be checked."""
        calendar, checked = self.monitor.calendar, [r.period_end for r in self.revisions.values()]
        start, end = calendar.bounds(calendar.key_of(self.now - self.monitor.batch.grace))
        overdue = [] if self.running and checked else [start - (end - start)]
        return max([*checked, *overdue])

    def get(self, name: str) -> Value:
        """None where nothing was ever recorded: the work may have been done with another tool."""
        if name in ("now", "never"):
            return _times([self.now if name == "now" else None])
        if name in _PROBES:
            with self.store.read() as db:
                runs = find_records(db, self.monitor.name, "probe", _PROBES[name])
            done = [run.recorded_at for run in runs if run.payload.get("status") != "inconclusive"]
            return _times(done[-1:]) if done else None
        if not self.revisions:
            return None
        if name == "checks_due_until":
            return _times([self.due_until])
        if name == "batches_measured":
            return np.array([float(len(self._measured))])
        if name == "assessed_versions":
            return Lists.of([sorted(self._versions)])
        return self._accuracy_measured_at if name == "accuracy_measured_at" else None

    @cached_property
    def _measured(self) -> list[Revision]:
        return [revision for revision in self.revisions.values() if revision.status != "blocked"]

    @cached_property
    def _versions(self) -> set[str]:
        with self.store.read() as db:
            ruled = (r for r in self._measured if r.status != "inconclusive")
            scopes = (scope for r in ruled for scope in load_counts(db, r.id).tallies)
            return {scope.version for scope in scopes if scope.version}

    @cached_property
    def _accuracy_measured_at(self) -> Value:
        with self.store.read() as db:
            for revision in reversed(self._measured if self.monitor.columns.label else []):
                if any(
                    tally["labeled"] for tally in load_counts(db, revision.id).table(()).values()
                ):
                    return _times([revision.recorded_at])
        return None

    @cached_property
    def _rows_now(self) -> Counter[str]:
        if not self.monitor.columns.time:
            return Counter()
        # Whole batches, or one that the range cuts in two would seem to have lost rows.
        calendar, (start, end) = self.monitor.calendar, (self.span.start, self.span.end)
        first = start and calendar.bounds(calendar.key_of(start))[0]
        last = end and calendar.bounds(calendar.key_of(end - datetime.resolution))[1]
        return rows_by_batch(self.monitor, Span(first, last), self.parts)

    @cached_property
    def batches(self) -> Records:
        """Every period from the first that is logged or stored to the last, empty ones too."""
        calendar, known = self.monitor.calendar, sorted({*self.revisions, *self._rows_now})
        keys: list[str] = []
        if known:
            stored_until = [revision.period_end for revision in self.revisions.values()]
            last = min(calendar.bounds(known[-1])[1], max([self.now, *stored_until]))
            keys = list(calendar.keys(calendar.bounds(known[0])[0], last))
        starts, ends = (_times(calendar.bounds(key)[side] for key in keys) for side in (0, 1))
        fields = {
            "batch_start": starts,
            "batch_end": ends,
            "batch_rows": np.array([self._rows_now[key] for key in keys], float),
            "batch_expected": truth([self._expected(start / 1e6) for start in starts]),
        }
        if self.revisions:
            stored = [self.revisions.get(key) for key in keys]
            checked = np.array([bool(revision) for revision in stored])
            overdue = (fields["batch_rows"] > 0) & (ends <= microseconds(self.due_until))
            fields |= self._stored_fields(stored)
            fields |= {"batch_checked": truth(checked), "batch_due": truth(checked | overdue)}
        return starts, fields.get

    def _expected(self, seconds: float) -> bool:
        batching = self.monitor.batch
        if not batching.expected or batching.every in ("week", "month"):
            return True
        local = datetime.fromtimestamp(seconds, UTC).astimezone(self.monitor.calendar.zone)
        return get_args(Weekday)[local.weekday()] in batching.expected

    def _stored_fields(self, stored: list[Revision | None]) -> dict[str, np.ndarray]:
        blocked = np.array([bool(r and r.status == "blocked") for r in stored])
        with self.store.read() as db:
            gates = [len(load_gates(db, r.id)) if r else 0 for r in stored]
            rows = [_rows_with_a_time(db, r) if r else 0 for r in stored]
            inputs = [load_context(db, r.id).get("inputs", []) if r else [] for r in stored]
        return {
            "batch_blocked": truth(blocked),
            "batch_rows_recorded": np.array(rows, float),
            "batch_gates": np.array(gates, float),
            "batch_drift_measured": truth(~blocked & [bool(r and r.baseline_id) for r in stored]),
            "batch_reproducible": truth(
                [bool(files) and all(file.get("sha256") for file in files) for files in inputs]
            ),
        }

    @cached_property
    def incidents(self) -> Records:
        """Without those about conformance, which would otherwise be evidence about themselves."""
        with self.store.read() as db:
            found = [i for i in list_incidents(db, self.monitor.name) if i.kind != "conformance"]
            found = [i for i in found if self.span.overlaps(i.opened_at, i.resolved_at or self.now)]
            sent = sa.select(outbox.c.incident).where(outbox.c.sent_at.is_not(None))
            told = set(db.scalars(sent.filter_by(monitor=self.monitor.name)))
            told |= {i.id for i in found if any(entry.actor for entry in timeline(db, i.id))}
        opened = _times(incident.opened_at for incident in found)
        fields = {
            "incident_opened_at": opened,
            "incident_closed_at": _times(incident.resolved_at for incident in found),
            "incident_was_live": truth([bool(i.announced_at) or not i.is_resolved for i in found]),
            "incident_communicated": truth([incident.id in told for incident in found]),
            "incident_kind": Texts.of([incident.kind for incident in found]),
            "incident_severity": Texts.of([incident.severity for incident in found]),
        }
        return opened, fields.get

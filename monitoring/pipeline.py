"""The steps of monitoring, in order. `fairwatch run` and the Dagster assets both call these.

Each step can be repeated, or killed and run again, without changing the outcome.
"""

from collections.abc import Collection
from dataclasses import dataclass

from monitoring.alerting.outbox import deliver
from monitoring.clock import Clock, system_clock
from monitoring.config.monitor import Monitor
from monitoring.config.workspace import Workspace
from monitoring.findings.report import Report
from monitoring.intake.adoption import Baselines
from monitoring.intake.progress import Progress, silent
from monitoring.intake.reading import Reading, reports_for
from monitoring.intake.staging import stage_changes
from monitoring.periods import Span
from monitoring.store import intake
from monitoring.store.batches import Revision, add_revision
from monitoring.store.database import Store
from monitoring.store.settings import record_config
from monitoring.store.views import beat, record_figures

_BATCHES_A_VALIDATION = 50


@dataclass
class Pipeline:
    workspace: Workspace
    store: Store
    clock: Clock = system_clock
    progress: Progress = silent
    scheduler: str | None = None

    def run(self, monitor: Monitor, again: Span | None = None) -> list[Revision]:
        self.scan(monitor, again)
        recorded = self.record(monitor)
        self.review(monitor)
        with self.store.write("/heartbeat") as db:
            beat(db, "run", self.clock())
        return recorded

    def scan(self, monitor: Monitor, again: Span | None = None) -> intake.LastScan:
        """Counts new and changed batches into the queue. Those in `again` are read regardless."""
        return stage_changes(
            self.store, self.workspace, monitor, self.clock(), again, self.scheduler, self.progress
        )

    def waiting(self, monitor: Monitor) -> dict[str, str]:
        """The queue, oldest first: each batch with a fingerprint of its inputs."""
        with self.store.read() as db:
            return intake.waiting_batches(db, monitor.name).get(monitor.name, {})

    def record(self, monitor: Monitor, only: Collection[str] | None = None) -> list[Revision]:
        """Gates and measures the queued batches, and stores each in one transaction."""
        batches = [batch for batch in self.waiting(monitor) if only is None or batch in only]
        profiles = Baselines(self.store, self.workspace, monitor, self.clock()).counts_only
        recorded: list[Revision] = []
        for start in range(0, len(batches), _BATCHES_A_VALIDATION):
            self.progress(f"Measuring {batches[start]}", start, len(batches))
            readings = self._staged(monitor, batches[start : start + _BATCHES_A_VALIDATION])
            for reading, report in zip(
                readings, reports_for(monitor, readings, profiles), strict=True
            ):
                recorded += filter(None, [self._store(monitor, reading, report)])
        return recorded

    def review(self, monitor: Monitor) -> None:
        """Brings incidents up to date. Alerts wait until the queue is empty."""
        self.deliver()

    def deliver(self) -> int:
        return deliver(self.store, self.workspace.settings, self.clock)

    def _staged(self, monitor: Monitor, batches: list[str]) -> list[Reading]:
        with self.store.read() as db:
            found = [intake.staged_reading(db, monitor.name, batch) for batch in batches]
        # What was counted under another config waits for the next scan to count it again.
        return [
            Reading.from_dict(r) for r in found if r and r["config_hash"] == monitor.config_hash
        ]

    def _store(self, monitor: Monitor, reading: Reading, report: Report) -> Revision | None:
        batch, now = str(reading.batch), self.clock()
        start, end = monitor.calendar.bounds(batch)
        with self.store.write(monitor.name) as db:
            if not intake.claim(db, monitor.name, batch, reading.fingerprint):
                return None
            revision = add_revision(
                db,
                report,
                reading.counts,
                period_start=start,
                period_end=end,
                fingerprint=reading.fingerprint,
                config_id=record_config(
                    db, monitor.name, monitor.config_hash, monitor.recorded, now
                ),
                baseline_id=reading.baseline_id,
                recorded_at=now,
                context=reading.context(),
            )
            record_figures(db, monitor.name, batch, report.to_dict())
        return revision

"""One scrape of the store. A monitor's lines are rendered once for each new revision."""

import logging
import threading
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta

import sqlalchemy as sa

from monitoring.alerting.freshness import next_expected
from monitoring.clock import Clock, system_clock
from monitoring.config.workspace import Workspace
from monitoring.export.families import Sample, exposition, series_lines
from monitoring.export.monitor_files import MonitorFiles
from monitoring.export.samples import batch_samples
from monitoring.store.batches import Revision, newest_revisions
from monitoring.store.database import Store
from monitoring.store.outbox import undelivered_counts
from monitoring.store.views import incident_states, last_beats, load_figures

# Longer than the rules hold a vanished series, so that the last value they see is 0.
_RESOLVED_FOR = timedelta(days=1)
_MOST_RESOLVED = 100

log = logging.getLogger(__name__)


class Collector:
    def __init__(self, workspace: Workspace, store: Store, clock: Clock = system_clock) -> None:
        self._store, self._clock = store, clock
        self._files = MonitorFiles(workspace)
        self._rendered: dict[str, tuple[Revision, dict[str, bytes] | None]] = {}
        self._lock = threading.Lock()

    def ping(self) -> None:
        with self._store.read() as db:
            last_beats(db)

    def scrape(self) -> bytes:
        """Raises if the store cannot be read, but not for one broken monitor."""
        with self._lock, self._store.read() as db:
            now, newest = self._clock(), newest_revisions(db)
            self._rendered = {name: (r, self._lines(db, r)) for name, r in newest.items()}
            live = [*self._monitors(db, newest, now), *_incidents(db, now), *_heartbeats(db, now)]
            batches = [lines for _, lines in self._rendered.values() if lines]
        return exposition([*batches, series_lines(live)])

    def _lines(self, db: sa.Connection, revision: Revision) -> dict[str, bytes] | None:
        known, lines = self._rendered.get(revision.monitor, (None, None))
        if known == revision and lines:
            return lines
        figures = load_figures(db, revision.monitor, revision.batch)
        try:
            return series_lines(batch_samples(revision, figures))
        except Exception as error:
            if known != revision:
                log.error("Cannot export %s (%s).", revision.monitor, type(error).__name__)
            return None

    def _monitors(
        self, db: sa.Connection, newest: dict[str, Revision], now: datetime
    ) -> Iterator[Sample]:
        monitors, undelivered = self._files.current(), undelivered_counts(db)
        for name in sorted({*monitors, *newest, *undelivered}):
            monitor, revision = monitors.get(name), newest.get(name)
            file_broken = name in monitors and monitor is None
            figures_broken = revision is not None and self._rendered[name][1] is None
            yield Sample("monitor_healthy", (name,), not (file_broken or figures_broken))
            yield Sample("undelivered_alerts", (name,), undelivered.get(name, 0))
            if monitor and revision and monitor.alerts.severity.of("freshness"):
                expected = next_expected(monitor, revision.period_end)
                late = (now - expected[1]).total_seconds() if expected else 0
                yield Sample("batch_overdue_seconds", (name,), max(late, 0))


def _incidents(db: sa.Connection, now: datetime) -> Iterator[Sample]:
    resolved: Counter[str] = Counter()
    for row in incident_states(db, resolved_since=now - _RESOLVED_FOR):
        resolved[row.monitor] += row.state == "resolved"
        if row.state != "resolved" or resolved[row.monitor] <= _MOST_RESOLVED:
            labels = row.monitor, row.id, row.kind, row.severity
            yield Sample("incident_open", labels, row.needs_attention)


def _heartbeats(db: sa.Connection, now: datetime) -> Iterator[Sample]:
    for process, at in last_beats(db).items():
        yield Sample("heartbeat_age_seconds", (process,), max((now - at).total_seconds(), 0))

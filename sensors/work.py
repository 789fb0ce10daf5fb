"""A piece of work for one monitor, and the tags by which its run is recognised."""

from dataclasses import dataclass
from typing import Literal

import dagster as dg

MONITOR_TAG = "fairwatch/monitor"
WORK_TAG = "fairwatch/work"
UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
]

Kind = Literal["scan", "batch", "probes"]


@dataclass(frozen=True)
class Work:
    monitor: str
    kind: Kind
    inputs: str = ""
    """Changes when what the run would read does."""
    batch: str | None = None

    @property
    def tags(self) -> dict[str, str]:
        return {MONITOR_TAG: self.monitor, WORK_TAG: self.kind}


def under_way(instance: dg.DagsterInstance) -> set[tuple[str | None, str | None]]:
    """The monitor and kind of each run that is queued or running."""
    runs = instance.get_runs(dg.RunsFilter(statuses=UNFINISHED))
    return {(run.tags.get(MONITOR_TAG), run.tags.get(WORK_TAG)) for run in runs}

"""The same job on Dask: workers count files or row groups, and their results merge in a tree."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from monitoring.config.secrets import safe_url
from monitoring.errors import InputError, UnreadableFile, missing_extra
from monitoring.intake.job import Gathered, Job
from monitoring.intake.progress import Progress, silent
from monitoring.intake.sweep import Found, Piece, Sweep
from monitoring.periods import Span
from monitoring.sources.parts import Part, split
from monitoring.sources.spill import spill_folder

TASK_ROWS = 1_000_000
_FAN_IN = 4
_WAIT_SECONDS = 30


@dataclass
class _Result:
    found: Found = field(default_factory=Found)
    gathered: dict[str, Gathered] = field(default_factory=dict)


def _merge(*results: _Result) -> _Result:
    # Into a new value, because Dask may need an input again after losing a worker.
    total = _Result()
    for result in results:
        total.found.add(result.found)
        for batch, gathered in result.gathered.items():
            total.gathered.setdefault(batch, Gathered()).add(gathered)
    return total


def _whole(job: Job, piece: Piece) -> _Result:
    return _Result(gathered={"": job.gather_parts([piece.part], piece.span)})


def _batched(job: Job, piece: Piece, only: Collection[str] | None) -> _Result:
    with spill_folder() as spill:
        sweep = Sweep(job, spill)
        sweep.read([piece], only)
        return _Result(
            sweep.found, {batch: sweep.gathered(batch) for batch in sweep.found.contents}
        )


@contextmanager
def _client(scheduler: str) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise missing_extra("dask", "A scheduler") from None
    address, fix = safe_url(scheduler), "Start it with its workers, or leave the scheduler out."
    try:
        client = Client(scheduler, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError("no Dask scheduler answers here", address, fix=fix) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError:
            raise InputError("the Dask scheduler has no workers", address, fix=fix) from None
        try:
            yield client
        except (KilledWorker, CancelledError):
            fix = "Give the workers more memory, and the same release of Fairwatch."
            raise InputError("the cluster lost its workers", address, fix=fix) from None


def _split(part: Part) -> list[Part]:
    try:
        return split(part, TASK_ROWS)
    except UnreadableFile:  # the worker that reads it will say so
        return [part]


def _run(
    scheduler: str, task: Callable[..., _Result], job: Job, pieces: Sequence[Piece], *more: Any
) -> _Result:
    with _client(scheduler) as client:
        [shared] = client.scatter([job], broadcast=True, hash=False)
        level = [
            client.submit(task, shared, Piece(part, piece.span), *more, pure=False)
            for piece in pieces
            for part in _split(piece.part)
        ]
        while len(level) > 1:
            groups = [level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN)]
            level = [client.submit(_merge, *group, pure=False) for group in groups]
            del groups
        result: _Result = level[0].result()
    return result


def gather_on_cluster(scheduler: str, job: Job, parts: Sequence[Part], span: Span) -> Gathered:
    return _run(scheduler, _whole, job, [Piece(part, span) for part in parts]).gathered[""]


class ClusterSweep(Sweep):
    def __init__(self, scheduler: str, job: Job, spill: Path, progress: Progress = silent) -> None:
        super().__init__(job, spill, progress)
        self._scheduler, self._result = scheduler, _Result()

    def read(self, pieces: Sequence[Piece], only: Collection[str] | None = None) -> None:
        if pieces:
            self.progress("Counting on the cluster", 0, None)
            self._result = _merge(
                self._result, _run(self._scheduler, _batched, self.job, pieces, only)
            )
            self.found = self._result.found

    def gathered(self, batch: str) -> Gathered:
        return self._result.gathered.pop(batch, Gathered())

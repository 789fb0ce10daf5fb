"""Writes the demo's workspace. It only ever adds files, so nothing of anybody's is lost."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, timedelta
from functools import partial
from pathlib import Path

from monitoring.clock import Clock, system_clock
from monitoring.config.workspace import Workspace
from monitoring.demo import lender, story
from monitoring.errors import InputError

_MARKER = ".demo-first-day"
_OWN_NAMES = ("monitors", "data", "reports", "fairwatch.yaml", ".fairwatch")
_ELSEWHERE = "Name a new or empty folder: `fairwatch demo DIR`."


@dataclass(frozen=True)
class Demo:
    workspace: Workspace
    first_day: date

    def batch(self, day: int) -> str:
        """The key of a day of the story."""
        return (self.first_day + timedelta(days=day)).isoformat()


def build_demo(folder: Path, clock: Clock = system_clock, rows: int = lender.ROWS_A_DAY) -> Demo:
    """History up to yesterday. In an earlier demo's folder, it adds the days since."""
    today = clock().astimezone(UTC).date()
    try:
        first_day = _claim(folder, today - timedelta(days=story.DAYS))
        for name in (f"{story.MONITOR}.yaml", "scoring.py"):
            _add(folder / "monitors" / name, Path(__file__).with_name(name).read_bytes)
        _add(folder / "data" / "training.parquet", lambda: lender.training_set().to_parquet())
        for number in range((today - first_day).days):
            day = first_day + timedelta(days=number)
            _add(folder / "data" / "decisions" / f"{day}.csv", partial(_csv, number, day, rows))
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror})", folder, fix=_ELSEWHERE) from None
    return Demo(Workspace.at(folder), first_day)


def _claim(folder: Path, first_day: date) -> date:
    marker = folder / _MARKER
    if not marker.exists() and (taken := [n for n in _OWN_NAMES if (folder / n).exists()]):
        raise InputError(f"is not a demo, and already holds `{taken[0]}`", folder, fix=_ELSEWHERE)
    _add(marker, f"{first_day}\n".encode)
    try:
        return date.fromisoformat(marker.read_text().strip())
    except ValueError:
        raise InputError("does not hold the demo's first day", marker, fix=_ELSEWHERE) from None


def _csv(number: int, day: date, rows: int) -> bytes:
    return lender.day_of_decisions(number, day, rows).to_csv(index=False).encode()


def _add(file: Path, content: Callable[[], bytes]) -> None:
    """Whole or not at all, since an interrupted demo is finished by running it again."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        unfinished = file.with_name(f".{file.name}.part")
        unfinished.write_bytes(content())
        unfinished.replace(file)

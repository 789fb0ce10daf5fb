"""Holds a monitor to the baseline that it adopted, until somebody replaces it."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitoring.canonical import digest
from monitoring.config.monitor import Monitor
from monitoring.config.workspace import Workspace
from monitoring.errors import InputError
from monitoring.intake.baseline import BaselineRows, shape_of
from monitoring.sources.parts import list_parts, sha256
from monitoring.store.chain import insert_chained
from monitoring.store.database import Store
from monitoring.store.settings import baseline_history, baselines, stored_profile
from monitoring.summary.profile import Profile

_REPLACE = "`fairwatch baseline replace`"


def baseline_stamp(monitor: Monitor) -> str:
    """Changes when a baseline's own files do. A range of a growing log has no stamp."""
    baseline = monitor.baseline
    if not baseline or not baseline.path or baseline.first or baseline.last:
        return ""
    return digest([[part.name, part.stamp] for part in list_parts(baseline, missing_ok=True)])


class Baselines:
    """One monitor's profiles. Nothing reaches the store until `save`."""

    def __init__(self, store: Store, workspace: Workspace, monitor: Monitor, now: datetime) -> None:
        self.store, self.workspace, self.monitor, self.now = store, workspace, monitor, now
        self.notices: list[str] = []
        self._loaded: dict[str, Profile] = {}
        self._adopted: dict[str, Any] | None = None
        self._identity = {
            "definition": digest(monitor.recorded.get("baseline")),
            "shape": shape_of(monitor),
        }
        with store.read() as db:
            self._history = baseline_history(db, monitor.name)

    def counts_only(self, profile_id: str) -> Profile:
        """Enough for findings, since the KS distances are already in a batch's counts."""
        if profile_id not in self._loaded:
            with self.store.read() as db:
                stored = stored_profile(db, self.monitor.name, profile_id)
            self._loaded[profile_id] = Profile.from_dict(stored)
        return self._loaded[profile_id]

    def kept(self, profile_id: str | None) -> Profile | None:
        """An earlier baseline, as long as the monitor still measures rows in the same way."""
        usable = any(
            row.profile_id == profile_id and row.shape == self._identity["shape"]
            for row in self._history
        )
        return self.whole(profile_id) if profile_id and usable and self.monitor.baseline else None

    def whole(self, profile_id: str) -> Profile:
        profile = self.counts_only(profile_id)
        if profile.scales.ladders or profile.load_ladders(self.workspace.state / "profiles"):
            return profile
        try:
            rebuilt = BaselineRows.of(self.monitor).profile(self.monitor, self.now)
        except InputError:
            rebuilt = None
        if rebuilt and rebuilt.id == profile_id:
            profile.scales.ladders = rebuilt.scales.ladders
            profile.save_ladders(self.workspace.private_folder("profiles"))
        else:
            self.notices.append(
                f"KS is skipped: baseline {profile_id} is gone from .fairwatch/profiles and from "
                f"its source. Restore one, or run {_REPLACE}."
            )
        return profile

    def in_force(self) -> Profile | None:
        """Editing `baseline` in the monitor file replaces it. A file changed in place does not."""
        if not (baseline := self.monitor.baseline):
            return None
        last = self._history[-1] if self._history else None
        if last and all(getattr(last, key) == value for key, value in self._identity.items()):
            profile = self.whole(last.profile_id)
            if last.stamp != baseline_stamp(self.monitor):
                self._mention_change(profile)
            return profile
        end = self.monitor.calendar.span(None, baseline.last).end
        if end and end > self.now:
            self.notices.append(f"Drift is skipped until the baseline ends, on {baseline.last}.")
            return None
        return self.adopt("The monitor file changed." if last else "The first baseline.")

    def adopt(self, reason: str, approver: str | None = None) -> Profile:
        stamp = baseline_stamp(self.monitor)
        profile = BaselineRows.of(self.monitor).profile(self.monitor, self.now)
        self._loaded[profile.id] = profile
        self._adopted = self._identity | {
            "monitor": self.monitor.name,
            "profile_id": profile.id,
            "stamp": stamp,
            "recorded_at": self.now,
            "approver": approver,
            "reason": reason,
            "profile": profile.to_dict(),
        }
        return profile

    def save(self, db: sa.Connection) -> None:
        if not (row := self._adopted):
            return
        self._loaded[row["profile_id"]].save_ladders(self.workspace.private_folder("profiles"))
        newer = baseline_history(db, self.monitor.name)[len(self._history) :]
        if not any(other.profile_id == row["profile_id"] for other in newer):
            insert_chained(db, baselines, row)

    def _mention_change(self, profile: Profile) -> None:
        assert self.monitor.baseline
        present = {sha256(part) for part in list_parts(self.monitor.baseline, missing_ok=True)}
        if present and present != {entry["sha256"] for entry in profile.inputs}:
            self.notices.append(
                f"The baseline's files have changed. Drift is still measured against the adopted "
                f"one; run {_REPLACE} to switch."
            )

"""The monitor and the baseline as they were when a report was made."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from monitoring.audit.verify.compare import first_difference
from monitoring.audit.verify.inputs import Files
from monitoring.audit.verify.issue import Issue, differs, unverified
from monitoring.canonical import canonical_json, digest
from monitoring.config.monitor import Monitor, load_monitor
from monitoring.config.secrets import MASK
from monitoring.config.source import Source
from monitoring.config.workspace import Workspace
from monitoring.errors import InputError
from monitoring.intake.baseline import BaselineRows
from monitoring.sources.parts import list_parts
from monitoring.store.settings import baseline_history, configs, stored_profile
from monitoring.summary.profile import Profile

_PLACES = ("source", "baseline", "labels", "demographics", "model")
_LOCATION = ("path", "url", "storage_options", "headers")


@dataclass
class Recorded:
    db: sa.Connection
    workspace: Workspace
    name: str
    today: Monitor | None
    """The monitor's file as it is now, which has the secrets and knows where data has moved."""
    issues: list[Issue] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _profiles: dict[str, Profile] = field(default_factory=dict)

    def configs(self) -> dict[int, sa.Row[Any]]:
        query = sa.select(configs.c.id, configs.c.config_hash).filter_by(monitor=self.name)
        return {row.id: row for row in self.db.execute(query)}

    def document(self, config_id: int) -> dict[str, Any]:
        query = sa.select(configs.c.document).filter_by(id=config_id, monitor=self.name)
        return dict(self.db.scalar(query))

    def monitor(self, config_id: int, config_hash: str) -> Monitor:
        """Raises `InputError` unless the config can be restored to the very hash that it had."""
        try:
            monitor = self._load(self.document(config_id))
            if monitor.config_hash != config_hash:
                raise InputError("it no longer gives its hash; a variable in it may have changed")
        except InputError:
            if not self.today or self.today.config_hash != config_hash:
                raise
            return self.today
        return monitor

    def changed_keys(self, config_id: int) -> list[str]:
        then, now = self.document(config_id), self.today.recorded if self.today else {}
        return sorted(key for key in {*then, *now} if then.get(key) != now.get(key))

    def _load(self, document: dict[str, Any]) -> Monitor:
        folder = self.today.folder if self.today else self.workspace.root / "monitors"
        written = self.today.document.data if self.today else {}
        for key in _PLACES:
            then, now = _as_mapping(document.get(key)), _as_mapping(written.get(key))
            if (
                then
                and now
                and (MASK in canonical_json(then) or _moved(then, folder) or "url" in then)
            ):
                located = {name: now[name] for name in _LOCATION if name in now}
                document[key] = {k: v for k, v in then.items() if k not in _LOCATION} | located
        return load_monitor(document, self.name, folder)

    def profile(self, profile_id: str) -> Profile:
        """As stored, which is enough for a report."""
        if profile_id not in self._profiles:
            stored = stored_profile(self.db, self.name, profile_id)
            self._profiles[profile_id] = Profile.from_dict(stored)
        return self._profiles[profile_id]

    def check_baseline(self, profile_id: str, config_id: int) -> None:
        """Re-derives the profile, and so gives it the values that KS needs, if it can."""
        history, profile = baseline_history(self.db, self.name), self.profile(profile_id)
        row = next(row for row in history if row.profile_id == profile_id)
        sections = (self.document(number).get("baseline") for number in self.configs())
        section = next((s for s in sections if digest(s) == row.definition), None)
        name, files = f"Baseline {profile_id[:12]}", Files([])
        try:
            monitor = self._load(self.document(config_id) | {"baseline": section})
            if not monitor.baseline:
                raise InputError("its definition is not on record")
            rows = BaselineRows.of(monitor)
            files, rebuilt = Files(rows.parts), rows.profile(monitor, row.recorded_at)
        except InputError as error:
            self.issues.append(unverified("input", f"{name} cannot be re-derived: {error}"))
            rebuilt = None
        if rebuilt and rebuilt.id == profile_id:
            profile.scales.ladders, rebuilt.inputs = rebuilt.scales.ladders, profile.inputs
            if found := first_difference(profile.to_dict(), rebuilt.to_dict()):
                self.issues.append(differs("stored_figure", f"In {name.lower()}, {found}."))
            return
        profile.load_ladders(self.workspace.state / "profiles")
        if not rebuilt:
            return
        states = {entry["name"]: files.state(entry) for entry in profile.inputs}
        changed = [name for name, state in states.items() if state == "changed"]
        if _unlabeled(rebuilt) == _unlabeled(profile) and not changed and monitor.labels:
            self.notes.append(f"{name} has gained labels since. Its other figures re-derive.")
        elif changed and history[-1].profile_id == profile_id:
            self.issues.append(differs("input", f"{name}: the input {changed[0]} was changed."))
        else:
            message = f"{name} cannot be re-derived: its source no longer has exactly its rows."
            self.issues.append(unverified("input", message))


def _unlabeled(profile: Profile) -> list[Any]:
    sizes = {
        scope: {key: (tally["n"], tally["favorable"]) for key, tally in table.items()}
        for scope, table in profile.counts.tallies.items()
    }
    return [sizes, profile.scales.edges, profile.counts.to_dict()["histograms"]]


def _as_mapping(section: Any) -> dict[str, Any]:
    return {"path": section} if isinstance(section, str) else dict(section or {})


def _moved(section: dict[str, Any], folder: Path) -> bool:
    path = str(section.get("path") or "")
    if not path or "://" in path or "${" in path:
        return bool(path)
    return not list_parts(Source.model_validate({"path": path}, context={"folder": folder}), True)

"""Why a batch's rows are not those that its report was made from: tampering, or ordinary life."""

import hashlib
from collections.abc import Collection, Iterable
from typing import Any, Literal

from monitoring.audit.verify.issue import Issue, differs, unverified
from monitoring.intake.reading import Reading
from monitoring.sources.parts import Part, sha256
from monitoring.sources.streams import open_stored, reading

State = Literal["same", "grown", "changed", "gone", "database"]
_RUN = "`fairwatch run` restates it."


class Files:
    """Today's inputs, to hold against recorded ones. Each file is hashed at most twice."""

    def __init__(self, parts: Iterable[Part], recorded: Iterable[dict[str, Any]] = ()) -> None:
        self.parts = {part.name: part for part in parts}
        self._sought = {entry["sha256"] for entry in recorded}
        self._hashes: dict[str, str | None] = {}
        self._prefixes: dict[str, set[str]] = {}

    def state(self, entry: dict[str, Any]) -> State:
        name, then = entry["name"], entry["sha256"]
        if any(part.is_database for part in self.parts.values()) and " in " in name:
            return "database"
        if not (part := self.parts.get(name)):
            return "gone"
        if name not in self._hashes:
            self._hashes[name] = sha256(part)
        if self._hashes[name] == then:
            return "same"
        if name not in self._prefixes or then not in self._sought:
            self._sought.add(then)
            self._prefixes[name] = _earlier_states(part, self._sought)
        return "grown" if then in self._prefixes[name] else "changed"


def _earlier_states(part: Part, sought: Collection[str]) -> set[str]:
    """Those of the hashes that the file had, if all that was done since was to add lines."""
    hashed, seen = hashlib.sha256(), set()
    with reading(part), open_stored(part) as file:
        for line in file:
            text = line.rstrip(b"\r\n")
            for piece in (text, line[len(text) :]):
                hashed.update(piece)
                if (state := hashed.hexdigest()) in sought:
                    seen.add(state)
    return seen


def explain_rows(then: Reading, now: Reading, files: Files, expired: bool) -> Issue:
    """`expired` says that the source holds nothing older than this batch, as after retention."""
    batch, before, after = then.batch, then.counts.rows["read"], now.counts.rows["read"]
    entries = [entry for entry in then.inputs if entry["role"] != "suite"]
    named: dict[tuple[bool, State], str] = {
        (entry["role"] == "decisions", files.state(entry)): entry["name"] for entry in entries[::-1]
    }
    rows = f"{after:,} rows where the report read {before:,}"
    if name := named.get((True, "gone")):
        return unverified("input", f"The source no longer has {name}.", batch)
    if after < before and expired:
        return unverified("input", "The source no longer reaches back to all its rows.", batch)
    if name := named.get((True, "changed")):
        how = f"it has {rows}" if after != before else "a row is not as it was"
        return differs("input", f"The input {name} was changed: {how}.", batch)
    if after < before:
        return differs("input", f"The input has {rows}.", batch)
    if after > before:
        doubt = " A database cannot show whether others changed." * ((True, "database") in named)
        return unverified("input", f"Rows arrived late: there are {rows}.{doubt} {_RUN}", batch)
    if name := named.get((False, "gone")):
        return unverified("input", f"The source no longer has {name}.", batch)
    changed, hashless = named.get((False, "changed")), named.get((False, "database"))
    joined = {e["name"] for e in now.inputs if e["role"] != "decisions"}
    added = (False, "grown") in named or bool(joined - {entry["name"] for entry in entries})
    intact = not (changed or hashless or (True, "database") in named)
    if (added and intact) or _only_filled_in(then, now):
        return unverified("input", f"Outcomes or demographics arrived since. {_RUN}", batch)
    name = changed or named.get((True, "database")) or hashless or entries[0]["name"]
    return differs("input", f"The input {name} was changed: a row is not as it was.", batch)


def _only_filled_in(then: Reading, now: Reading) -> bool:
    """Whether the decisions are the same, and more people have an outcome or a group."""
    old, new = then.counts.overall(), now.counts.overall()
    if any(old[name] != new[name] for name in ("n", "favorable")):
        return False
    if any(new[name] < old[name] for name in ("tp", "fp", "fn", "tn")):
        return False
    matched = (r.counts.column("demographics_match")["missing"] for r in (then, now))
    return new["labeled"] > old["labeled"] or next(matched) > next(matched)

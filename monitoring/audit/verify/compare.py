"""Says where a stored value and a re-derived one part ways."""

import json
import math
from collections.abc import Iterator
from typing import Any

from monitoring.findings.wording import group_name

Path = tuple[str | int, ...]
# Another machine's logarithm may differ in its last bits.
_TOLERANCE = 1e-9


def first_difference(stored: Any, derived: Any) -> str | None:
    """A figure is named before a verdict, which only follows from the figures."""
    found = list(_differences(stored, json.loads(json.dumps(derived)), ()))
    if not found:
        return None
    path, old, new = next((entry for entry in found if len(entry[0]) > 1), found[0])
    more = f", and {len(found) - 1:,} more" if found[1:] else ""
    return f"{_place(stored, path)} is stored as {_shown(old)} but comes to {_shown(new)}{more}"


def _differences(old: Any, new: Any, path: Path) -> Iterator[tuple[Path, Any, Any]]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, (*path, index))
    elif not (
        isinstance(old, float)
        and isinstance(new, float)
        and math.isclose(old, new, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE**2)
    ):
        yield path, old, new


def _place(document: Any, path: Path) -> str:
    if len(path) < 3 or path[0] not in ("findings", "groups", "gates", "tallies"):
        return f"`{'.'.join(map(str, path))}`"
    entry = document[path[0]][path[1]]
    if path[0] == "gates":
        return f"`{path[2]}` of the gate `{entry['name']}`"
    if path[0] == "tallies":
        if len(path) < 6:
            return f"the table by {', '.join(entry[0][0]) or 'nothing'}"
        group = dict(zip(entry[0][0], entry[1][path[3]][0], strict=False))
        return f"the count `{path[5]}` for {group_name(group)}"
    metric = " ".join(filter(None, [entry.get("metric"), entry.get("feature")]))
    what = f"`{path[2]}` of `{metric}`" if metric else f"`{path[2]}`"
    return f"{what} for {group_name(entry['group'])}"


def _shown(value: Any) -> str:
    if isinstance(value, list | dict):
        return f"{len(value):,} entries"
    return f"{value:.10g}" if isinstance(value, float) else json.dumps(value)[:80]

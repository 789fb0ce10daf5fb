"""What the store says, as the JSON that `status`, `show` and `run` print."""

from typing import Any

import sqlalchemy as sa

from monitoring.config.workspace import Workspace
from monitoring.errors import InputError
from monitoring.findings.report import Report
from monitoring.store import batches, intake
from monitoring.store.database import Store, open_store


def stored_report(
    workspace: Workspace, monitor: str | None, batch: str | None = None, number: int | None = None
) -> Report:
    """Also works for a monitor whose file is broken or gone."""
    with open_store(workspace, create=False) as store, store.read() as db:
        newest = batches.newest_revisions(db)
        name = monitor if monitor in newest else workspace.monitor(monitor).name
        if name not in newest:
            raise InputError(f"`{name}` has no stored batch", fix="Run `fairwatch run` first.")
        found = batches.find_revision(db, name, batch or newest[name].batch, number)
        if found is None:
            what = f"revision {number} of " * bool(number) + f"batch {batch or newest[name].batch}"
            raise InputError(f"`{name}` has no {what}", fix=f"The newest is {newest[name].batch}.")
        return batches.load_report(db, found.id)


def revision_marks(store: Store) -> dict[str, int]:
    """Each monitor's highest revision id, to tell afterwards what a run added."""
    table = batches.batches
    query = sa.select(table.c.monitor, sa.func.max(table.c.revision_id)).group_by(table.c.monitor)
    with store.read() as db:
        return dict(db.execute(query).tuples().all())


def run_result(store: Store, monitor: str, mark: int) -> dict[str, Any]:
    with store.read() as db:
        scan = intake.last_scans(db, monitor).get(monitor)
        return {
            "monitor": monitor,
            "batches": list(map(_batch, batches.current_revisions(db, monitor, after_id=mark))),
            "open_incidents": [],
            "problems": scan.problems if scan else [],
            "notices": scan.notices if scan else [],
        }


def _batch(revision: batches.Revision) -> dict[str, Any]:
    return {
        key: getattr(revision, key) for key in ("batch", "revision", "status", "evidence", "rows")
    }

"""Sets the incidents that were opened beside the problems that were planted."""

from typing import Any

from monitoring.demo import story
from monitoring.demo.workspace import Demo
from monitoring.store.batches import current_revisions
from monitoring.store.database import Store
from monitoring.store.incidents import list_incidents


def outcome(demo: Demo, store: Store) -> dict[str, Any]:
    with store.read() as db:
        revisions = current_revisions(db, story.MONITOR)
        unclaimed = [incident.to_dict() for incident in list_incidents(db, story.MONITOR)]
    planted = []
    for problem in story.PLANTED:
        began = demo.batch(problem.day)
        # An incident that opened before its problem began is a false alarm, and no find.
        found = [
            incident
            for incident in unclaimed
            if incident["kind"] == problem.kind and (incident["opened_batch"] or "") >= began
        ]
        unclaimed = [incident for incident in unclaimed if incident not in found]
        planted.append(
            {"batch": began, "kind": problem.kind, "what": problem.what, "incidents": found}
        )
    return {
        "workspace": str(demo.workspace.root),
        "batches": len(revisions),
        "rows": sum(revision.rows_read for revision in revisions),
        "planted": planted,
        "other_incidents": unclaimed,
    }

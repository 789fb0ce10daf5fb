"""Evidence other than batch reports: probe and conformance results, sign-offs, roll-ups."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitoring.store.chain import insert_chained
from monitoring.store.schema import Id, Json, Moment, metadata

records = sa.Table(
    "records",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("monitor", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("batch", sa.Text),
    sa.Column("recorded_at", Moment, nullable=False),
    sa.Column("payload", Json, nullable=False),
    sa.Index(None, "monitor", "kind", "subject", "batch", "id"),
)


@dataclass(frozen=True)
class Record:
    id: int
    monitor: str
    kind: str
    subject: str
    batch: str | None
    recorded_at: datetime
    payload: Any


def add_record(
    db: sa.Connection,
    monitor: str,
    kind: str,
    subject: str,
    payload: Any,
    at: datetime,
    batch: str | None = None,
) -> int:
    row = {"monitor": monitor, "kind": kind, "subject": subject, "batch": batch, "recorded_at": at}
    # The chain must cover the payload as it will be read back.
    return insert_chained(db, records, row | {"payload": json.loads(json.dumps(payload))})


def find_records(
    db: sa.Connection,
    monitor: str,
    kind: str | None = None,
    subject: str | None = None,
    batch: str | None = None,
    last: int | None = None,
) -> list[Record]:
    """Oldest first. `last` keeps only that many of the newest."""
    given = {"monitor": monitor, "kind": kind, "subject": subject, "batch": batch}
    query = sa.select(records).filter_by(**{k: v for k, v in given.items() if v is not None})
    rows = db.execute(query.order_by(records.c.id.desc()).limit(last)).mappings()
    return [Record(**row) for row in rows][::-1]


def latest_record(
    db: sa.Connection, monitor: str, kind: str, subject: str | None = None, batch: str | None = None
) -> Record | None:
    return next(iter(find_records(db, monitor, kind, subject, batch, last=1)), None)

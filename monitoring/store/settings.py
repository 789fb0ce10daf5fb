"""What was in force when: each monitor's configs and baselines."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitoring.store.chain import insert_chained
from monitoring.store.schema import Id, Json, Moment, metadata

configs = sa.Table(
    "configs",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("monitor", sa.Text, nullable=False, index=True),
    sa.Column("config_hash", sa.Text, nullable=False),
    sa.Column("recorded_at", Moment, nullable=False),
    sa.Column("document", Json, nullable=False),
)
baselines = sa.Table(
    "baselines",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("monitor", sa.Text, nullable=False, index=True),
    sa.Column("profile_id", sa.Text, nullable=False),
    # Hashes of the `baseline` section, and of the keys that say how its rows are measured.
    sa.Column("definition", sa.Text, nullable=False),
    sa.Column("shape", sa.Text, nullable=False),
    sa.Column("stamp", sa.Text, nullable=False),
    sa.Column("recorded_at", Moment, nullable=False),
    sa.Column("approver", sa.Text),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("profile", Json, nullable=False),
)


def record_config(
    db: sa.Connection, monitor: str, config_hash: str, document: dict[str, Any], at: datetime
) -> int:
    """Adds a row only if the file differs from the last one recorded."""
    query = sa.select(configs).filter_by(monitor=monitor).order_by(configs.c.id.desc()).limit(1)
    last = db.execute(query).first()
    if last and (last.config_hash, last.document) == (config_hash, document):
        return int(last.id)
    row = {"monitor": monitor, "config_hash": config_hash, "recorded_at": at, "document": document}
    return insert_chained(db, configs, row)


def config_document(db: sa.Connection, config_id: int) -> dict[str, Any]:
    return dict(db.execute(sa.select(configs.c.document).filter_by(id=config_id)).scalar_one())


def baseline_history(db: sa.Connection, monitor: str) -> list[sa.Row[Any]]:
    """Oldest first, without the profiles. The last is the one in force."""
    columns = [column for column in baselines.c if column.name != "profile"]
    return list(db.execute(sa.select(*columns).filter_by(monitor=monitor).order_by("id")))


def stored_profile(db: sa.Connection, monitor: str, profile_id: str) -> dict[str, Any]:
    """For `Profile.from_dict`: the baseline's counts and bins."""
    query = sa.select(baselines.c.profile).filter_by(monitor=monitor, profile_id=profile_id)
    return dict(db.execute(query.limit(1)).scalar_one())

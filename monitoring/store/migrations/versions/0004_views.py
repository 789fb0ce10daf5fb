"""Figures and views for dashboards."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

CURRENT = "batches b JOIN revisions r ON r.id = b.revision_id"
FIGURES = f"{CURRENT} JOIN figures f ON f.monitor = b.monitor AND f.batch = b.batch"
VIEWS = {
    "fairwatch_batches": f"""
        SELECT b.monitor, b.batch, r.period_start, r.period_end, r.revision, r.status, r.evidence,
               r."rows" AS row_count, r.recorded_at
        FROM {CURRENT}""",
    "fairwatch_findings": f"""
        SELECT b.monitor, b.batch, r.period_start, f.family, f.metric, f.attribute, f.group_name,
               f.feature, f.people, f.value, f.low, f.high, f.threshold, f.ruling, f.evidence,
               f.provisional
        FROM {FIGURES}
        WHERE f.family NOT IN ('gate', 'omitted')""",
    "fairwatch_gates": f"""
        SELECT b.monitor, b.batch, r.period_start, f.metric AS gate, f.ruling AS level,
               f.value = 1 AS passed
        FROM {FIGURES}
        WHERE f.family = 'gate'""",
    "fairwatch_incidents": """
        SELECT id, monitor, kind, severity, state, opened_batch, resolved_batch, opened_at,
               resolved_at, summary
        FROM incidents""",
}


def upgrade() -> None:
    op.create_table(
        "figures",
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("batch", sa.Text(), nullable=False),
        sa.Column("family", sa.Text(), nullable=False),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("attribute", sa.Text(), nullable=False),
        sa.Column("group_name", sa.Text(), nullable=False),
        sa.Column("feature", sa.Text(), nullable=False),
        sa.Column("people", sa.BigInteger(), nullable=True),
        sa.Column("low", sa.Double(), nullable=True),
        sa.Column("high", sa.Double(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("ruling", sa.Text(), nullable=True),
        sa.Column("evidence", sa.Text(), nullable=True),
        sa.Column("provisional", sa.Boolean(), nullable=False),
    )
    op.create_index(op.f("ix_figures_monitor_batch"), "figures", ["monitor", "batch"], unique=False)
    op.create_table(
        "heartbeats",
        sa.Column("process", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("process", name=op.f("pk_heartbeats")),
    )
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")

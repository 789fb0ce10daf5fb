"""Alembic runs this inside the transaction that `Store` opened for it."""

from alembic import context

# Its own version table lets the store share a database with Dagster, which also uses Alembic.
context.configure(
    connection=context.config.attributes["connection"],
    version_table="fairwatch_version",
    transactional_ddl=True,
)
context.run_migrations()

"""Alembic's entry point. `app.storage.migrating` supplies the connection and its transaction."""

from alembic import context

from app.storage.tables import metadata

# The metadata's naming convention names the constraints and indexes.
context.configure(context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()

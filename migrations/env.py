"""Alembic's entry point. `app.store.db.database.upgrade` supplies the connection."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()

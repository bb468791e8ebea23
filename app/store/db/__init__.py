"""The database itself: the engine, read-only snapshots, dumps and the embedded server."""

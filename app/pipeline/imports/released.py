"""Which release carries an import, whoever published it."""

from collections.abc import Sequence

from sqlalchemy import Connection

from app.pipeline.publish.publishing import Published
from app.store.record import changes, releases


def release_of(connection: Connection, run_ids: Sequence[int]) -> Published | None:
    """The last release to publish any of these runs, with the changes that it found in them."""
    numbers = [
        editions[-1].release
        for run_id in run_ids
        if (editions := releases.editions_of(connection, run_id))
    ]
    release = releases.get_release(connection, max(numbers)) if numbers else None
    if release is None:
        return None
    query = changes.select_changes()
    column = query.selected_columns
    query = query.where(column.release.in_(set(numbers)), column.run_id.in_(run_ids))
    found = map(changes.change_from, connection.execute(query.order_by(column.id)))
    return Published(release, len(numbers), tuple(found))

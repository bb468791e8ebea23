"""`observatory publish`."""

import typer

from app.domain.errors import InputError
from app.pipeline.publish.publishing import Published, publish
from app.store.db.database import open_database

command = typer.Typer(add_completion=False)


def describe(published: Published) -> str:
    release = published.release
    return (
        f"Published release {release.number} ({release.hash[:12]}): "
        f"runs {published.runs}, changes {len(published.changes)}."
    )


@command.command()
def publish_now() -> None:
    """Publish whatever is waiting, such as reviews, without waiting for the next run."""
    failed: set[int] = set()
    with open_database() as engine:
        published = publish(engine, failed=failed)
    if published or not failed:
        print(describe(published) if published else "Nothing is waiting to be published.")
    if failed:
        raise InputError(
            f"these runs could not be published: {', '.join(map(str, sorted(failed)))}"
        )

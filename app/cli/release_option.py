"""The release that `--release` or `--as-of` means."""

from sqlalchemy import Connection

from app.domain.errors import InputError
from app.domain.rates import Release
from app.formats.input.moments import read_moment
from app.store.published.release_history import release_as_of
from app.store.record import releases


def find_release(
    connection: Connection, number: int | None, as_of: str | None = None
) -> Release | None:
    """None only if neither is given and nothing has been published."""
    if as_of is not None:
        if number is not None:
            raise InputError("give --release or --as-of, not both")
        try:
            found = release_as_of(connection, read_moment(as_of, end_of_day=True))
        except ValueError as error:
            raise InputError(f"--as-of: {error}") from None
        if found is None:
            raise InputError(f"nothing had been published by {as_of.strip()}")
        return found
    found = releases.get_release(connection, number)
    if found is None and number is not None:
        latest = releases.get_release(connection)
        hint = f"the latest is {latest.number}" if latest else "nothing has been published yet"
        raise InputError(f"there is no release {number}; {hint}")
    return found

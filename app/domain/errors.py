"""The errors that a user is meant to read."""


class InputError(Exception):
    """Unusable input or set-up. The message names the file, the place and the cause.

    Commands print it without a traceback and exit with status 2.
    """


class NotFound(Exception):
    """A view was asked for something that the record lacks. The site answers 404."""


class BadQuery(Exception):
    """A view was asked for something that makes no sense. The site answers 422."""


class Elsewhere(NotFound):
    """A view was asked for something that another page shows. A reader is sent to `path`."""

    def __init__(self, message: str, path: str) -> None:
        super().__init__(message)
        self.path = path

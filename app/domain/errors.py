"""The errors that a user is meant to read."""


class InputError(Exception):
    """Unusable input or set-up. The message names the file, the place and the cause.

    Commands print it without a traceback and exit with status 2.
    """

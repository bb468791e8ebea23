"""Reviewers' passwords and sessions. Neither a password nor a token is ever stored."""

import re
import unicodedata
from datetime import timedelta
from functools import cache
from secrets import token_urlsafe
from threading import BoundedSemaphore

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, Engine

from app.domain.errors import InputError
from app.domain.replies import text_hash
from app.store.review import queue, reviewers
from app.store.review.reviewers import Reviewer

SESSION_LIFE = timedelta(hours=12)
THROTTLE_WINDOW = timedelta(minutes=15)
#: Failures in a window: on one login from one address, on one login, and from one address.
#: The first is the lowest, so that one stranger cannot lock a reviewer out.
_MOST_FAILURES = (5, 30, 30)
_SHORTEST_PASSWORD, _LONGEST_PASSWORD = 12, 256
_LONGEST_NAME = 80

_hasher = PasswordHasher()
# Each check takes 64 MiB.
_checks = BoundedSemaphore(2)


class Throttled(Exception):
    """Too many sign-ins have failed of late. The password was not looked at."""


def _folded(login: str) -> str:
    return login.strip().lower()


def _as_bytes(password: str) -> bytes:
    # Keyboards differ in how they compose accents.
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


def _hash(password: str) -> str:
    if not _SHORTEST_PASSWORD <= len(password) <= _LONGEST_PASSWORD:
        raise InputError(f"a password has {_SHORTEST_PASSWORD} to {_LONGEST_PASSWORD} characters")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in password):
        raise InputError("a password is one line of UTF-8 text, with no control characters")
    return _hasher.hash(_as_bytes(password))


def check_new(connection: Connection, login: str, name: str | None) -> tuple[str, str]:
    """The login and the public name as they would be stored."""
    name = " ".join((login if name is None else name).split())
    login = _folded(login)
    if not re.fullmatch(r"\w[\w.@+-]{0,63}", login):
        raise InputError("a login has 1 to 64 letters, digits and . _ @ + -, with no spaces")
    if not (0 < len(name) <= _LONGEST_NAME and name.replace("\u200c", "").isprintable()):
        raise InputError(f"--name has 1 to {_LONGEST_NAME} printable characters")
    for other, _ in reviewers.list_reviewers(connection):
        if other.login == login:
            raise InputError(f"there is already a reviewer with the login {login!r}")
        if other.name.casefold() == name.casefold():
            raise InputError(f"another reviewer has the public name {name!r}; choose a --name")
    return login, name


def add_reviewer(
    connection: Connection, login: str, password: str, name: str | None = None
) -> Reviewer:
    login, name = check_new(connection, login, name)
    if not reviewers.add_reviewer(connection, login, name, _hash(password)):
        raise InputError(f"someone else has just added {login!r} or {name!r}")
    return known_reviewer(connection, login)


def known_reviewer(connection: Connection, login: str) -> Reviewer:
    reviewer = reviewers.find_reviewer(connection, _folded(login))
    if reviewer is None:
        raise InputError(f"no reviewer has the login {login!r}; see `observatory reviewers list`")
    return reviewer


def change_password(connection: Connection, reviewer: Reviewer, password: str) -> None:
    """It also enables the account, ends its sessions and lifts any throttling of it."""
    reviewers.set_password(connection, reviewer.id, _hash(password))
    reviewers.forget_attempts(connection, text_hash(reviewer.login))


@cache
def _decoy() -> str:
    return _hasher.hash(token_urlsafe())


def sign_in(engine: Engine, login: str, password: str, address: str) -> str | None:
    """A new session's token, or None. An unknown login is checked and throttled like any other."""
    login = _folded(login)
    attempt = (text_hash(login), text_hash(address))
    with engine.begin() as connection:
        failures = reviewers.recent_attempts(connection, *attempt, THROTTLE_WINDOW)
        if any(count >= most for count, most in zip(failures, _MOST_FAILURES, strict=True)):
            raise Throttled
        reviewers.add_attempt(connection, *attempt)
        stored = reviewers.password_hash_of(connection, login)
    with _checks:
        decoy = _decoy()
        try:
            _hasher.verify(stored or decoy, _as_bytes(password))
        except VerificationError:
            return None
    token = token_urlsafe(32)
    with engine.begin() as connection:
        if not reviewers.add_session(
            connection, login, stored or decoy, text_hash(token), SESSION_LIFE
        ):
            return None
        reviewers.forget_attempts(connection, *attempt)
    return token


def reviewer_of(connection: Connection, token: str) -> Reviewer | None:
    return reviewers.reviewer_of_session(connection, text_hash(token))


def sign_out(connection: Connection, reviewer: Reviewer, token: str) -> None:
    """Any item that they hold goes back to the queue."""
    reviewers.end_session(connection, text_hash(token))
    if lease := queue.lease_of(connection, reviewer.id):
        queue.release(connection, lease.item)

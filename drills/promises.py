"""A drill's findings: each is something that the platform promises, and whether it held."""

from dataclasses import dataclass

RESUME_SECONDS = 30


class CannotRun(Exception):
    """This machine lacks something that a drill needs. The message says what."""


@dataclass(frozen=True)
class Promise:
    what: str
    is_kept: bool
    detail: str


def in_time(what: str, seconds: float | None) -> Promise:
    """Returns the promise that something happens soon enough. None means that it never happened."""
    what = f"{what} within {RESUME_SECONDS} s"
    if seconds is None:
        return Promise(what, False, "it never did")
    return Promise(what, seconds <= RESUME_SECONDS, f"{seconds:.1f} s")

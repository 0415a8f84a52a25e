"""Bounds the bytes of all the bodies that are being received or handled. Only the event loop uses it."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.utils.translation import gettext as _

from evalplatform.core.errors import Unavailable

MAX_BYTES_IN_FLIGHT = 96 * 2**20
# Large bodies leave this much free, so that they cannot starve small ones.
KEPT_FOR_SMALL_BYTES = 16 * 2**20
SMALL_BYTES = 2**20


class Allowance:
    def __init__(self) -> None:
        self.used = 0

    @contextmanager
    def share(self) -> Iterator["BodyShare"]:
        share = BodyShare(self)
        try:
            yield share
        finally:
            self.used -= share.size


class BodyShare:
    """One body holds this part of the allowance. It grows as bytes arrive, so a stalled body holds little."""

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self.size = 0

    def require_room_for(self, size: int) -> None:
        limit = MAX_BYTES_IN_FLIGHT
        if size > SMALL_BYTES:
            limit -= KEPT_FOR_SMALL_BYTES
        held_by_others = self._allowance.used - self.size
        if held_by_others + size > limit:
            detail = _("The server is taking in too much just now. Nothing was stored. Try again later.")
            raise Unavailable(detail, code="overloaded")

    def grow_to(self, size: int) -> None:
        if size > self.size:
            self.require_room_for(size)
            self._allowance.used += size - self.size
            self.size = size

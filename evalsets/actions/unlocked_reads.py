"""Lets an action read a set's cases with no lock, and start again if they change before it has written."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import ParamSpec, TypeVar

from django.utils.translation import gettext as _

from evalplatform.core.web.stale import Stale
from evalsets.actions.cases import hold_set
from evalsets.models import EvalSet

MOST_TRIES = 3
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


class SetChanged(Stale):
    """What an action read has changed before it could write."""

    def __init__(self) -> None:
        super().__init__(_("Others kept changing this set, so nothing was done. Try again."))


class SeenSets:
    """Make this before reading the sets' cases."""

    def __init__(self, *evalset_ids: int) -> None:
        # Locks are taken in one order, so that two moves in opposite directions cannot deadlock.
        self.ids = sorted(set(evalset_ids))
        self._lock_counts = self._current_counts()

    def _current_counts(self) -> dict[int, int]:
        return dict(EvalSet.objects.filter(pk__in=self.ids).values_list("pk", "lock_count"))

    def hold_if_unchanged(self) -> None:
        """Locks the sets for the rest of the transaction, or raises `SetChanged`."""
        for evalset_id in self.ids:
            hold_set(evalset_id)
        if self._current_counts() != self._lock_counts:
            raise SetChanged()


def starting_again(action: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    @wraps(action)
    def try_several_times(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        for _try in range(MOST_TRIES - 1):
            with suppress(SetChanged):
                return action(*args, **kwargs)
        return action(*args, **kwargs)

    return try_several_times

"""A change may name the state that its author saw, and is refused if that state is no longer current."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from evalplatform.core.db.connections import lock_until_commit
from evalplatform.core.errors import Conflict, Refusal
from evalplatform.core.text.cleaning import excerpt, listed
from evalplatform.core.web.field_labels import label_of

# This is the number of an advisory lock on PostgreSQL.
CHANGE_LOCK = 0x7374616C

_final_check: ContextVar[Callable[[], None] | None] = ContextVar("final_check", default=None)


class Stale(Conflict):
    code = "stale"


@contextmanager
def one_change_at_a_time() -> Iterator[None]:
    """Hold this from reading the state until the change is made, so that two changes cannot both pass.

    People make these changes and each is short, so one lock serves them all.
    """
    refusal = None
    with transaction.atomic():
        lock_until_commit(CHANGE_LOCK)
        try:
            yield
        except Refusal as error:
            # An action undoes its own change. What it has recorded about its refusal is kept.
            refusal = error
    if refusal:
        raise refusal


@contextmanager
def checking_at_the_end(check: Callable[[], None]) -> Iterator[None]:
    """Has the `final_transaction` of the action within begin with this check of the state."""
    token = _final_check.set(check)
    try:
        yield
    finally:
        _final_check.reset(token)


@contextmanager
def final_transaction() -> Iterator[None]:
    """A large change is prepared with no lock, and then takes effect in this short transaction."""
    with transaction.atomic():
        if _final_check.get():
            lock_until_commit(CHANGE_LOCK)
        run_final_check()
        yield


def run_final_check() -> None:
    """An action that keeps others out by a lock of its own calls this once it holds that lock."""
    check = _final_check.get()
    if check:
        check()


def refuse_if_changed(*, expected: dict[str, Any], current: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Compares the fields that a client `expected` with the resource's `current` JSON.

    A field that already has its `wanted` value is no obstacle, so a repeated save succeeds.
    """
    changed = {}
    for name, expected_value in expected.items():
        value = current[name]
        is_as_wanted = name in wanted and wanted[name] == value
        if value != expected_value and not is_as_wanted:
            changed[name] = value
    if changed:
        changes = listed(_describe(name, value) for name, value in changed.items())
        detail = _("This has changed since you opened it, so nothing was done. Reload to see it: %(changes)s")
        raise Stale(detail % {"changes": changes}, current=changed)


def _describe(name: str, value: Any) -> str:
    if value is None or isinstance(value, bool | dict | list):
        return label_of(name)
    text = value if isinstance(value, str) else json.dumps(value)
    return _("%(field)s is now “%(value)s”") % {"field": label_of(name), "value": excerpt(text)}

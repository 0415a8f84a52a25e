"""Lists the encrypted values that can no longer be read, because the installation's secret has changed."""

from collections.abc import Callable, Iterable

from evalplatform.core.db.encryption import decrypt

unreadable_finders: list[Callable[[], Iterable[str]]] = []
"""An app that encrypts values registers a function here. It names each one that must be entered again."""


def is_unreadable(stored: str) -> bool:
    return bool(stored) and decrypt(stored) is None


def unreadable_values() -> list[str]:
    names: list[str] = []
    for find in unreadable_finders:
        names.extend(find())
    return names

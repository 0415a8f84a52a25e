import pytest

from evalplatform.usage.models import LedgerEntry


@pytest.fixture
def record(admin):
    defaults = {"user": admin, "source": "session", "model": "a", "outcome": "ok"}
    return lambda **fields: LedgerEntry.objects.create(**{**defaults, **fields})

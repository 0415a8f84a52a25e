from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from evalplatform.core.tables.writing import Table
from evalplatform.usage.counts import TOKEN_FIELDS
from evalplatform.usage.models import LedgerEntry

MAX_ROWS = {"csv": 1_000_000, "xlsx": 50_000}
COLUMNS = [
    *["source", "origin_kind", "origin_id", "model", "outcome", "error_code", "attempts", "broken_attempts"],
    *[*TOKEN_FIELDS, "fee", "latency_ms", "first_token_ms"],
]


def ledger_table(entries: QuerySet[LedgerEntry], file_type: str) -> Table:
    if entries.count() > MAX_ROWS[file_type]:
        detail = _("This format takes %(limit)d rows at most. Choose fewer days.")
        raise Refusal(detail % {"limit": MAX_ROWS[file_type]}, code="too_many_rows")
    zone = timezone.get_default_timezone()
    rows = entries.order_by("pk").values_list("pk", "at", "user__username", *COLUMNS).iterator()
    return Table(
        ["id", "at", "user", *COLUMNS],
        ([pk, at.astimezone(zone).isoformat(), *rest] for pk, at, *rest in rows),
    )

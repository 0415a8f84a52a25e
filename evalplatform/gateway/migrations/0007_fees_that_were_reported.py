from typing import Any

from django.db import migrations
from django.db.models import Q

RECENT_CALLS = 100


def mark_reported_fees(apps: Any, schema_editor: Any) -> None:
    """Keeps budgets from stopping a model that has no price, but whose provider has been reporting its fees.

    The ledger did not say where a fee came from. If it came from the price list, the mark does no harm.
    """
    ledger = apps.get_model("usage", "LedgerEntry").objects
    models = apps.get_model("gateway", "LanguageModel").objects
    for code in models.filter(Q(input_price=None) | Q(output_price=None)).values_list("code", flat=True):
        answered = ledger.filter(model=code, outcome="ok").order_by("-pk")
        recent = list(answered.values_list("pk", flat=True)[:RECENT_CALLS])
        ledger.filter(pk__in=recent, fee__isnull=False).update(is_fee_reported=True)


class Migration(migrations.Migration):
    dependencies = [("gateway", "0006_estimates_for_budgets"), ("usage", "0002_estimates_for_budgets")]

    operations = [migrations.RunPython(mark_reported_fees, migrations.RunPython.noop)]

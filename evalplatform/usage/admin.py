from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from evalplatform.core.admin.base import RoleAdmin
from evalplatform.usage.models import LedgerEntry
from evalplatform.usage.money import money_text


@admin.register(LedgerEntry)
class LedgerEntryAdmin(RoleAdmin):
    list_display = [
        "at",
        "user",
        "source",
        "model",
        "outcome",
        "input_tokens",
        "output_tokens",
        "cost",
        "latency_ms",
    ]
    list_filter = ["outcome", "source", "model", "user"]
    list_select_related = ["user"]
    exclude = ["fee"]
    readonly_fields = ["cost"]
    empty_value_display = _("unknown")

    @admin.display(description=_("fee"), ordering="fee")
    def cost(self, entry: LedgerEntry) -> str:
        return str(self.empty_value_display) if entry.fee is None else money_text(entry.fee)

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class UsageConfig(AppConfig):
    name = "evalplatform.usage"
    verbose_name = _("Spending")

    def ready(self) -> None:
        from evalplatform.core.navigation import Link, Section, add_links

        add_links(Section.SPENDING, Link(_("Ledger"), "receipt_long", "admin:usage_ledgerentry_changelist"))

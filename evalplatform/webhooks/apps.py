from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class WebhooksConfig(AppConfig):
    name = "evalplatform.webhooks"
    verbose_name = _("Webhooks")

    def ready(self) -> None:
        from evalplatform.core.accounts.roles import Ability
        from evalplatform.core.erasure.registry import holders
        from evalplatform.core.stored_secrets import unreadable_finders
        from evalplatform.core.web.navigation import Link, SidebarSection, add_links
        from evalplatform.jobs import registry
        from evalplatform.webhooks import erasure, selectors, tasks

        holders.append(erasure.HOLDER)
        unreadable_finders.append(selectors.unreadable_credentials)
        registry.work_kinds.append(tasks.DELIVERING)
        registry.periodic_tasks.append(tasks.forget_old_deliveries)
        registry.warm_ups.append(tasks.warm_up)
        page = "admin:webhooks_webhook_changelist"
        add_links(SidebarSection.ACCESS, Link(_("Webhooks"), "webhook", page, Ability.ADMINISTER))

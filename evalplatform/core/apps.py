from django.apps import AppConfig
from django.contrib.admin import apps as admin_apps
from django.utils.translation import gettext_lazy as _


class CoreConfig(AppConfig):
    default = True
    name = "evalplatform.core"
    verbose_name = _("Access")

    def ready(self) -> None:
        from django.contrib.auth import signals
        from django.db.models.signals import pre_save

        from evalplatform.core.accounts import login
        from evalplatform.core.accounts.roles import Ability
        from evalplatform.core.erasure import records
        from evalplatform.core.erasure.registry import holders
        from evalplatform.core.web.navigation import Link, SidebarSection, add_links

        holders.extend([records.QUOTATIONS, records.RESPONSES])
        signals.user_logged_in.connect(login.audit_login)
        signals.user_logged_in.connect(login.keep_language_chosen_before_login)
        signals.user_login_failed.connect(login.audit_failed_login)
        pre_save.connect(login.lift_lock_for_new_password, self.get_model("User"))
        add_links(SidebarSection.HOME, Link(_("Home"), "home", "admin:index"))
        add_links(
            SidebarSection.ACCESS,
            Link(_("Users"), "group", "admin:core_user_changelist", Ability.ADMINISTER),
            Link(_("API tokens"), "key", "admin:core_apitoken_changelist"),
            Link(_("API reference"), "api", "api_docs"),
            Link(_("Audit trail"), "history", "admin:core_auditentry_changelist", Ability.ADMINISTER),
        )


class SiteConfig(admin_apps.SimpleAdminConfig):
    """Installs Django's admin with our own site, which imports the apps' pages only when they are needed."""

    default = False
    default_site = "evalplatform.core.web.site.Site"

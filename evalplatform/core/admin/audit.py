import json

from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from evalplatform.core.admin.base import RoleAdmin
from evalplatform.core.models import AuditEntry
from evalplatform.core.roles import Ability
from evalplatform.core.text import excerpt


@admin.register(AuditEntry)
class AuditEntryAdmin(RoleAdmin):
    view_ability = Ability.ADMINISTER
    list_display = ["at", "actor", "action", "target", "summary"]
    list_filter = ["action"]
    search_fields = ["actor", "target"]

    @admin.display(description=_("detail"))
    def summary(self, entry: AuditEntry) -> str:
        return excerpt(json.dumps(entry.detail, ensure_ascii=False)) if entry.detail else ""

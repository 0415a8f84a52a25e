from typing import Any, cast

from django.http import HttpRequest
from unfold.admin import ModelAdmin

from evalplatform.core.models import User
from evalplatform.core.roles import Ability, can


def actor_of(request: Any) -> User:
    return cast(User, request.user)


class RoleAdmin(ModelAdmin):
    """Pages whose permissions follow roles. Read-only unless an ability is named for a write."""

    view_ability = Ability.STAFF
    add_ability: Ability | None = None
    change_ability: Ability | None = None
    delete_ability: Ability | None = None
    list_per_page = 50

    def _allows(self, request: HttpRequest, ability: Ability | None) -> bool:
        return ability is not None and can(request.user, ability)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self._allows(request, self.view_ability)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._allows(request, self.view_ability)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self._allows(request, self.add_ability)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._allows(request, self.change_ability)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._allows(request, self.delete_ability)

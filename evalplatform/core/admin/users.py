"""Lists, adds and edits users in the admin."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin as DjangoUserAdmin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold.forms import AdminPasswordChangeForm

from evalplatform.core.accounts.forms import NewUserForm, UserForm
from evalplatform.core.accounts.roles import Ability
from evalplatform.core.actions.users import save_user
from evalplatform.core.admin.base import RoleAdmin, actor_of
from evalplatform.core.audit import audit
from evalplatform.core.models import User


@admin.register(User)
class UserAdmin(DjangoUserAdmin, RoleAdmin):  # type: ignore[misc]
    view_ability = Ability.ADMINISTER
    add_ability = Ability.ADMINISTER
    change_ability = Ability.ADMINISTER
    form = UserForm
    add_form = NewUserForm
    add_form_template = None
    change_password_form = AdminPasswordChangeForm
    list_display = ["username", "role", "is_active", "last_login"]
    list_filter = ["role", "is_active"]
    search_fields = ["username", "email"]
    filter_horizontal = []
    readonly_fields = ["password_link"]
    fieldsets = [(None, {"fields": ["username", "email", "role", "language", "is_active", "password_link"]})]
    add_fieldsets = [
        (
            None,
            {
                "fields": ["username", "email", "role", "language", "password1", "password2"],
                "description": _("Leave the password empty for a user who only holds API tokens."),
            },
        )
    ]

    @admin.display(description=_("password"))
    def password_link(self, user: User) -> str:
        if user.uses_single_sign_on:
            return str(_("None: this account signs in at the identity provider."))
        url = reverse("admin:auth_user_password_change", args=[user.pk])
        return format_html('<a class="ep-link" href="{}">{}</a>', url, _("Set a new password"))

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        save_user(actor=actor_of(request), user=obj)

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        user = self.get_object(request, id)
        if user and user.uses_single_sign_on:
            # The user's own page says why there is no password to set.
            return redirect("admin:core_user_change", user.pk)
        response = super().user_change_password(request, id, form_url)
        # Django redirects only after it has saved the new password.
        if response.status_code == 302:
            audit(actor_of(request), "user.change", user, password="set")
        return response

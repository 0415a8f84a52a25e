"""Lists, issues and revokes API tokens in the admin."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.timezone import localdate
from django.utils.translation import gettext_lazy as _

from evalplatform.core.accounts.roles import Ability, can
from evalplatform.core.actions.tokens import issue_token, revoke_token
from evalplatform.core.admin.base import RoleAdmin, actor_of
from evalplatform.core.models import ApiToken
from evalplatform.core.selectors import visible_tokens
from evalplatform.core.web.pages import render_page


@admin.register(ApiToken)
class ApiTokenAdmin(RoleAdmin):
    add_ability = Ability.STAFF
    add_title = _("Add API token")
    list_display = ["prefix", "name", "user", "app", "environment", "state", "created_at", "last_used_at"]
    list_display_links = None
    actions = ["revoke"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiToken]:
        return visible_tokens(actor_of(request))

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        if can(request.user, Ability.ADMINISTER):
            return ["name", "user", "app", "environment"]
        return ["name", "app", "environment"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"user": request.user.pk}

    @admin.display(description=_("state"))
    def state(self, token: ApiToken) -> str:
        lapses_at = token.user.tokens_lapse_at
        if token.revoked_at:
            return str(_("Revoked"))
        if lapses_at is None:
            return str(_("Active"))
        if token.user.have_tokens_lapsed:
            return str(_("Lapsed, until its user signs in again"))
        return _("Active until %(day)s, unless its user signs in again") % {"day": localdate(lapses_at)}

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        actor = actor_of(request)
        obj.user = form.cleaned_data.get("user", actor)
        token, secret = issue_token(
            actor=actor, user=obj.user, name=obj.name, app=obj.app, environment=obj.environment
        )
        # The admin goes on with `obj`, for its log and for `response_add`.
        obj.pk = token.pk
        obj.prefix = token.prefix
        obj.secret = secret

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        # Only this response shows the secret. A flash message would put it in a cookie.
        return render_page(request, "core/new_token.html", _("New API token"), secret=obj.secret)

    @admin.action(description=_("Revoke the selected tokens"))
    def revoke(self, request: HttpRequest, tokens: QuerySet[ApiToken]) -> None:
        for token in tokens:
            revoke_token(actor=actor_of(request), token=token)
        self.message_user(request, _("The tokens are revoked."))

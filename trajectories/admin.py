"""Serves the pages of trajectory replay. Each is a shell that its bundle fills from the API."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import re_path, reverse
from django.utils.translation import gettext_lazy as _

from evalplatform.core.accounts.roles import Ability, can
from evalplatform.core.admin.base import PageAdmin
from evalplatform.core.web.pages import render_app
from evalplatform.gateway.selectors import model_choices
from trajectories.models import Store, StoredSpan, Trajectory
from trajectories.redaction.models import Redaction
from trajectories.scores import admin as score_admin  # noqa: F401
from trajectories.selectors.reader import find_turn

ID = r"(\d{1,18})"
TURN_NUMBER = r"(\d{1,9})"


@admin.register(Trajectory)
class TrajectoryAdmin(PageAdmin):
    def get_urls(self) -> list[Any]:
        guarded = self.admin_site.admin_view
        return [
            *super().get_urls(),
            re_path(rf"^{ID}/$", guarded(self.replay_view), name="trajectories_trajectory_change"),
            re_path(rf"^{ID}/turns/{TURN_NUMBER}/$", guarded(self.replay_view), name="trajectories_turn"),
            re_path(rf"^{ID}/transcript/$", guarded(self.replay_view), name="trajectories_transcript"),
            re_path(rf"^{ID}/compare/{ID}/$", guarded(self.compare_view), name="trajectories_compare"),
            re_path(rf"^spans/{ID}/$", guarded(self.span_view), name="trajectories_span"),
        ]

    def _render(self, request: HttpRequest, bundle: str, title: Any, **page: Any) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        return render_app(
            request, bundle, title, list=reverse("admin:trajectories_trajectory_changelist"), **page
        )

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return self._render(
            request,
            "trajectories",
            _("Trajectories"),
            mayImport=can(request.user, Ability.SEND_TRACES),
            tokens=reverse("admin:core_apitoken_changelist"),
        )

    def replay_view(self, request: HttpRequest, pk: str, number: str = "") -> HttpResponse:
        """Serves one page for the transcript and every turn. The browser reads which from the address."""
        return self._render(
            request,
            "trajectory",
            _("Trajectory"),
            id=get_object_or_404(Trajectory.objects.only("pk"), pk=pk).pk,
            preload=reverse("api:trajectory-detail", args=[int(pk)]) + f"?around={int(number or 0)}",
            models=model_choices(),
            mayDelete=can(request.user, Ability.ADMINISTER),
        )

    def compare_view(self, request: HttpRequest, left_pk: str, right_pk: str) -> HttpResponse:
        sides = []
        for pk in (left_pk, right_pk):
            trajectory = get_object_or_404(Trajectory.objects.only("external_id"), pk=pk)
            sides.append({"id": trajectory.pk, "name": str(trajectory), "url": trajectory.get_absolute_url()})
        return self._render(request, "trajectory-pair", _("Two trajectories"), sides=sides)

    def span_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        """Redirects to the turn that a span is now, or to its trajectory if it is no turn."""
        reader, turn = find_turn(get_object_or_404(StoredSpan, pk=pk))
        if turn:
            return redirect(reader.trajectory.turn_url(turn.number))
        return redirect(reader.trajectory)


@admin.register(Store)
class RetentionAdmin(PageAdmin):
    view_ability = Ability.ADMINISTER
    bundle = "retention"


@admin.register(Redaction)
class RedactionAdmin(PageAdmin):
    view_ability = Ability.ADMINISTER
    bundle = "redaction"

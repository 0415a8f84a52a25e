"""Serves the list of problems and a problem's page. Each is a shell that its bundle fills from the API."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import re_path, reverse
from django.utils.translation import gettext as _

from evalplatform.core.admin.base import PageAdmin
from evalplatform.core.web.pages import render_app
from evalsets.admin import assertion_types, set_choices
from monitoring.models import Problem


@admin.register(Problem)
class ProblemAdmin(PageAdmin):
    def get_urls(self) -> list[Any]:
        view = self.admin_site.admin_view(self.problem_view)
        return [*super().get_urls(), re_path(r"^(\d{1,18})/$", view, name="monitoring_problem_change")]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        scopes = list(Problem.objects.values_list("app", "environment").distinct())
        return render_app(
            request,
            "problems",
            _("Problems"),
            apps=sorted({app for app, _environment in scopes}),
            environments=sorted({environment for _app, environment in scopes}),
            trajectories=reverse("admin:trajectories_trajectory_changelist"),
        )

    def problem_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        problem = get_object_or_404(Problem, pk=pk)
        if problem.merged_into:
            return redirect(problem.merged_into)
        return render_app(
            request,
            "problem",
            _("Problem %(id)d") % {"id": problem.pk},
            id=problem.pk,
            preload=reverse("api:problem-detail", args=[problem.pk]),
            types=assertion_types(),
            sets=set_choices(),
            newSet=reverse("admin:evalsets_evalset_add"),
        )

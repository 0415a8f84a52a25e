"""Serves the list of alerts and an alert's page, which bundles fill from the API, and the thresholds."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import re_path
from django.utils.translation import gettext as _

from evalplatform.core.admin.base import PageAdmin
from evalplatform.core.web.pages import render_app
from monitoring.models import Alert


@admin.register(Alert)
class AlertAdmin(PageAdmin):
    bundle = "alerts"

    def get_urls(self) -> list[Any]:
        view = self.admin_site.admin_view(self.alert_view)
        return [*super().get_urls(), re_path(r"^(\d{1,18})/$", view, name="monitoring_alert_change")]

    def alert_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        alert = get_object_or_404(Alert, pk=pk)
        return render_app(request, "alert", _("Alert %(id)d") % {"id": alert.pk}, id=alert.pk)

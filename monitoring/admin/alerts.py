"""Serves the list of alerts and an alert's page, which bundles fill from the API, and the thresholds."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import re_path, reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminSelectWidget

from evalplatform.core.accounts.roles import Ability
from evalplatform.core.admin.base import PageAdmin, RoleAdmin, actor_of
from evalplatform.core.web.pages import render_app
from evalplatform.scoring.models import ScoreScale
from monitoring.actions.alerts import THRESHOLD_FIELDS, delete_threshold, save_threshold
from monitoring.models import Alert, HourlyTally, Threshold
from monitoring.models.alerts import FEE, LATENCY, metric_label
from trajectories.deployments import PRODUCTION
from trajectories.models import Mark


@admin.register(Alert)
class AlertAdmin(PageAdmin):
    def get_urls(self) -> list[Any]:
        view = self.admin_site.admin_view(self.alert_view)
        return [*super().get_urls(), re_path(r"^(\d{1,18})/$", view, name="monitoring_alert_change")]

    def alert_view(self, request: HttpRequest, pk: str) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        alert = get_object_or_404(Alert, pk=pk)
        return render_app(request, "alert", _("Alert %(id)d") % {"id": alert.pk}, id=alert.pk)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        thresholds = reverse("admin:monitoring_threshold_changelist")
        return render_app(request, "alerts", _("Alerts"), thresholds=thresholds)


def _with_current(choices: list[tuple[str, str]], current: str) -> list[tuple[str, str]]:
    return choices if not current or current in dict(choices) else [(current, current), *choices]


class ThresholdForm(forms.ModelForm):
    """Offers the apps and the scores that have been seen. The API also takes those that are yet to come."""

    app = forms.ChoiceField(label=gettext_lazy("App"), widget=UnfoldAdminSelectWidget)
    environment = forms.ChoiceField(label=gettext_lazy("Environment"), widget=UnfoldAdminSelectWidget)
    metric = forms.ChoiceField(label=gettext_lazy("Metric"), widget=UnfoldAdminSelectWidget)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        scopes = list(HourlyTally.objects.values_list("app", "environment").distinct())
        apps = sorted({app for app, _environment in scopes})
        environments = sorted({PRODUCTION, *(environment for _app, environment in scopes)})
        scores = ScoreScale.objects.exclude(app="").order_by("name").values_list("name", flat=True).distinct()
        metrics = [
            FEE,
            LATENCY,
            *(f"mark:{mark}" for mark in Mark.values),
            *(f"score:{name}" for name in scores),
        ]
        choices = {
            "app": [(app, app) for app in apps],
            "environment": [(environment, environment) for environment in environments],
            "metric": [(metric, metric_label(metric)) for metric in metrics],
        }
        for name, listed in choices.items():
            field: Any = self.fields[name]
            field.choices = _with_current(listed, getattr(self.instance, name))
        self.initial.setdefault("environment", PRODUCTION)


@admin.register(Threshold)
class ThresholdAdmin(RoleAdmin):
    add_ability = change_ability = delete_ability = Ability.ENGINEER
    form = ThresholdForm
    fields = THRESHOLD_FIELDS
    list_display = ["app", "environment", "metric_in_words", "above", "minutes", "min_conversations"]
    actions = None

    @admin.display(description=gettext_lazy("Metric"))
    def metric_in_words(self, threshold: Threshold) -> str:
        return metric_label(threshold.metric)

    def save_model(self, request: HttpRequest, obj: Threshold, form: Any, change: bool) -> None:
        save_threshold(actor=actor_of(request), threshold=obj)

    def delete_model(self, request: HttpRequest, obj: Threshold) -> None:
        delete_threshold(actor=actor_of(request), threshold=obj)

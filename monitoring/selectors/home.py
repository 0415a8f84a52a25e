"""Defines the home page's panels for production. Their figures come from the API."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from evalplatform.core.web.navigation import Panel, PanelPlace
from trajectories.models import Trajectory


def has_traffic() -> bool:
    """This asks the traces, since those that have just arrived may not be counted yet."""
    return Trajectory.objects.filter(span_count__gt=0).exists()


def overview_panel_context(request: HttpRequest) -> dict[str, Any]:
    links = {
        "trajectories": reverse("admin:trajectories_trajectory_changelist"),
        "problems": reverse("admin:monitoring_problem_changelist"),
        "models": reverse("admin:gateway_languagemodel_changelist"),
        "usage": reverse("admin:usage_tally_changelist"),
    }
    return {"has_traffic": has_traffic(), "links": links}


PANELS = [
    Panel("monitoring/open_alerts.html", lambda request: {}, PanelPlace.ALERTS),
    Panel("monitoring/overview.html", overview_panel_context, PanelPlace.OVERVIEW, has_traffic),
]

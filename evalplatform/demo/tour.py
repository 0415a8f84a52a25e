"""The tour of the demo's pages, which the command prints and the home page shows."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from evalplatform.demo import story
from evalplatform.demo.models import Demo
from monitoring.models import HourlyTally, Monitor, Problem
from monitoring.selectors.alerts import open_alerts
from trajectories.deployments import PRODUCTION


@dataclass(frozen=True)
class TourStop:
    title: str
    text: str
    path: str


def stops(demo: Demo) -> list[TourStop]:
    relapse = demo.prompt.versions.filter(number=3).first() if demo.prompt else None
    candidates = [
        *_stops_in_production(demo.app),
        TourStop(
            title=_("A failed refund"),
            text=_(
                "The refund tool fails, and in the next turn the agent tells the customer that it worked."
            ),
            path=_path_of(demo.trajectory),
        ),
        TourStop(
            title=_("A case made from that turn"),
            text=_("It replays the recorded tool results, and asserts that the agent admits the failure."),
            path=_path_of(demo.incident),
        ),
        TourStop(
            title=_("A blocked release"),
            text=_(
                "Version 3 mends the tone, but drops the rule that version 2 added, so the gate refuses it."
            ),
            path=relapse.get_verdict_url() if relapse else "",
        ),
        TourStop(
            title=_("What got worse"),
            text=_("Version 3 on every case, beside version 2."),
            path=_path_of(demo.run),
        ),
        TourStop(
            title=_("A comparison"),
            text=_("Three models get one question, and one ignores the rules."),
            path=_path_of(demo.session),
        ),
        TourStop(
            title=_("Items to review"),
            text=_(
                "Pass or fail the run's answers, and vote blind on the comparison's. None has a label yet."
            ),
            path=reverse("desk") + "?demo=true",
        ),
    ]
    # A row may be gone. Retention takes the trace, for one.
    return [stop for stop in candidates if stop.path]


def _stops_in_production(app: str) -> list[TourStop]:
    # A demo that an earlier release loaded has no traffic.
    if not app:
        return []
    alerts = open_alerts(app)
    refund_problems = Problem.objects.filter(app=app, environment=PRODUCTION, subject=story.REFUND)
    query = urlencode({"app": app})
    return [
        TourStop(
            title=_("An alert"),
            text=_("Answers have turned rude. The alert names version 2 of the prompt, and leads to one."),
            path=alerts[0].url if alerts else "",
        ),
        TourStop(
            title=_("The shop's week"),
            text=_("Its fee, thumbs and problems beside the week before, in production and in staging."),
            path=f"{reverse('admin:index')}?{query}#overview",
        ),
        TourStop(
            title=_("A monitor"),
            text=_("A scripted judge checks that each answer is polite. No case did."),
            path=_path_of(Monitor.objects.filter(app=app).order_by("pk").first()),
        ),
        TourStop(
            title=_("A problem"),
            text=_("Failed refunds have one cause, and were grouped with no set-up."),
            path=_path_of(refund_problems.first()),
        ),
    ]


def _path_of(row: Any) -> str:
    return row.get_absolute_url() if row else ""


def panel(request: HttpRequest) -> dict[str, Any]:
    demo = Demo.objects.filter(is_loaded=True).first()
    if not demo:
        return {}
    has_own_traffic = bool(demo.app) and HourlyTally.objects.exclude(app=demo.app).exists()
    return {"stops": stops(demo), "is_folded": has_own_traffic}

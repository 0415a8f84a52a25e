"""Describes an alert in a row, and in the sentences that pages and webhooks share."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext, pgettext
from django.utils.translation import gettext_lazy as _

from evalplatform.core.api.response_fields import one_of
from evalplatform.core.api.responses import described
from monitoring.counting.totals import TRAIT_KINDS
from monitoring.detection.evidence import Suspect
from monitoring.detection.readings import Level
from monitoring.models import Alert, AlertKind, AlertStatus
from monitoring.models.alerts import FEE, LATENCY


@dataclass(frozen=True, kw_only=True)
class SuspectRow:
    kind: str = one_of(list(TRAIT_KINDS))
    value: str = described(_("A prompt version is written NAME@N."))
    under: Level = described(_("The conversations that ran under it since the change began."))
    others: Level = described(_("The conversations that did not run under it."))
    instead_of: str | None = described(_("The latest of those ran under this."))


@dataclass(frozen=True, kw_only=True)
class AlertRow:
    id: int
    kind: str = one_of(AlertKind.values)
    metric: str = described(_("fee, latency, mark:NAME, score:NAME, problem or conversations."))
    status: str = one_of(AlertStatus.values)
    app: str
    environment: str
    title: str
    summary: str = described(_("The figures, in a sentence."))
    what_changed: str = described(_("The best suspect in a sentence, or that none stands out."))
    problem: int | None
    threshold: int | None
    before: Level | None
    after: Level | None
    suspects: list[SuspectRow] = described(_("What the change is concentrated under, best first."))
    began_at: datetime
    opened_at: datetime
    closed_at: datetime | None
    close_reason: str | None
    url: str


def all_alerts() -> QuerySet[Alert]:
    return Alert.objects.select_related("problem").order_by("-opened_at", "-id")


def open_alerts(app: str | None = None, environment: str | None = None) -> list[AlertRow]:
    """Returns those that name a suspect first, and among them the scores' before the fees'."""
    alerts = all_alerts().filter(status=AlertStatus.OPEN)
    if app:
        alerts = alerts.filter(app=app)
    if environment:
        alerts = alerts.filter(environment=environment)
    return sorted(map(alert_row, alerts), key=importance)


def importance(row: AlertRow) -> tuple[bool, bool, bool]:
    """This is a key to sort by, which puts the most telling alert first."""
    return not row.suspects, not row.metric.startswith("score:"), row.problem is not None


def alert_row(alert: Alert) -> AlertRow:
    evidence = alert.evidence
    return AlertRow(
        id=alert.pk,
        kind=alert.kind,
        metric=alert.metric,
        status=alert.status,
        app=alert.app,
        environment=alert.environment,
        title=str(alert),
        summary=_summary(alert),
        what_changed=_what_changed(alert),
        problem=alert.problem_id,
        threshold=alert.threshold_id,
        before=evidence.before,
        after=evidence.after,
        suspects=[SuspectRow(**vars(suspect)) for suspect in evidence.suspects],
        began_at=alert.began_at,
        opened_at=alert.opened_at,
        closed_at=alert.closed_at,
        close_reason=alert.close_reason or None,
        url=alert.get_absolute_url(),
    )


def _summary(alert: Alert) -> str:
    evidence = alert.evidence
    values: dict[str, object] = {"time": f"{timezone.localtime(alert.began_at):%Y-%m-%d %H:%M}"}
    if alert.kind == AlertKind.SILENCE:
        values["count"] = evidence.expected
        return (
            gettext("Nothing came after %(time)s, in a time that usually has %(count)d conversations.")
            % values
        )
    if evidence.after is None:
        return ""
    values["count"] = evidence.after.conversations
    values["after"] = _figure_text(alert, evidence.after.value)
    if alert.problem:
        values["failures"] = round(evidence.after.value * evidence.after.conversations)
        return gettext("It is in %(failures)d of %(count)d conversations since %(time)s.") % values
    if evidence.limit is not None:
        values["limit"] = _figure_text(alert, evidence.limit)
        return gettext("It is %(after)s in %(count)d conversations, and the limit is %(limit)s.") % values
    values["before"] = _figure_text(alert, evidence.before.value if evidence.before else 0)
    return gettext("From %(before)s to %(after)s, in %(count)d conversations since %(time)s.") % values


def _what_changed(alert: Alert) -> str:
    if alert.kind == AlertKind.SILENCE:
        return ""
    suspects = alert.evidence.suspects
    if not suspects:
        return gettext("No prompt version, model or release stands out.")
    values = {
        "suspect": _suspect_name(suspects[0]),
        "under": _level_text(alert, suspects[0].under),
        "others": _level_text(alert, suspects[0].others),
    }
    return gettext("It is concentrated under %(suspect)s: %(under)s, against %(others)s without it.") % values


def _suspect_name(suspect: Suspect) -> str:
    names = {
        "prompt_version": gettext("the prompt version %(value)s"),
        "model": gettext("the model %(value)s"),
        "release": pgettext("of an app", "the release %(value)s"),
    }
    return names[suspect.kind] % {"value": suspect.value}


def _level_text(alert: Alert, level: Level) -> str:
    figures = {name: _figure_text(alert, getattr(level, name)) for name in ("value", "low", "high")}
    return gettext("%(value)s (%(low)s to %(high)s)") % figures


def _figure_text(alert: Alert, value: float) -> str:
    if alert.metric == FEE:
        amount = Decimal(f"{value:.3g}")
        return f"{amount:f} {alert.evidence.currency}"
    if alert.metric == LATENCY:
        return f"{value / 1000:.1f} s" if value >= 1000 else f"{value:.0f} ms"
    return f"{value:.1%}"

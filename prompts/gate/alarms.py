"""Keeping what the gate found as a question for a person."""

from django.db.models import QuerySet

from prompts.gate import rules
from prompts.gate.evidence import Evidence, brief
from prompts.models import UNANSWERED, Alarm, Preview, Release


def alarms_like(preview: Preview) -> QuerySet[Alarm]:
    """Previewing the same text against the same live version again is the same finding."""
    same = {"preview__version__digest": preview.version.digest, "preview__live": preview.live_id}
    return Alarm.objects.filter(prompt=preview.version.prompt_id, **same)


def raise_alarms(evidence: Evidence) -> None:
    preview, worse = evidence.preview, [one for one in evidence.findings if one.is_worse]
    alike = {"version__digest": preview.version.digest, "previous": preview.live_id, "preview__isnull": False}
    published = Release.objects.filter(prompt=preview.version.prompt_id, **alike)
    releases = list(published.values_list("overridden", flat=True))
    if releases:
        excused = {one["case"] for overridden in releases for one in overridden}
        kind, worse = Alarm.Kind.LATE, [one for one in worse if one.trial.case not in excused]
    else:
        is_blocked = any(one.status == rules.BLOCKED for one in worse)
        kind = Alarm.Kind.BLOCKED if is_blocked else Alarm.Kind.WORSE
    earlier = alarms_like(preview).filter(kind=kind)
    asked = {one["case"] for cases in earlier.values_list("cases", flat=True) for one in cases}
    news = [one for one in worse if kind != Alarm.Kind.BLOCKED or one.status == rules.BLOCKED]
    if not worse or earlier.filter(UNANSWERED).update(preview=preview, cases=brief(worse)):
        return
    if any(one.trial.case not in asked for one in news):
        Alarm.objects.create(
            prompt_id=preview.version.prompt_id, preview=preview, kind=kind, cases=brief(worse)
        )


def excuse_alarms(release: Release) -> None:
    """The reason for a release answers the alarms about the cases that it was given for."""
    assert release.preview
    excused = {one["case"] for one in release.overridden}
    for alarm in alarms_like(release.preview).filter(UNANSWERED).exclude(kind=Alarm.Kind.BLOCKED):
        if all(one["case"] in excused for one in alarm.cases):
            Alarm.objects.filter(pk=alarm.pk).update(is_overridden=True)

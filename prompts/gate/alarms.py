"""Keeping what the gate found as a question for a person."""

from django.db.models import QuerySet

from prompts.gate import rules
from prompts.gate.evidence import Evidence, brief
from prompts.models import UNANSWERED, Alarm, Preview


def alarms_like(preview: Preview) -> QuerySet[Alarm]:
    """Previewing the same text against the same live version again is the same finding."""
    same = {"preview__version__digest": preview.version.digest, "preview__live": preview.live_id}
    return Alarm.objects.filter(prompt=preview.version.prompt_id, **same)


def raise_alarms(evidence: Evidence) -> None:
    preview, worse = evidence.preview, [one for one in evidence.findings if one.is_worse]
    releases = list(preview.releases.values_list("overridden", flat=True))
    if releases:
        excused = {one["case"] for overridden in releases for one in overridden}
        kind, worse = Alarm.Kind.LATE, [one for one in worse if one.trial.case not in excused]
    else:
        is_blocked = any(one.status == rules.BLOCKED for one in worse)
        kind = Alarm.Kind.BLOCKED if is_blocked else Alarm.Kind.WORSE
    earlier = alarms_like(preview).filter(kind=kind)
    asked = {one["case"] for cases in earlier.values_list("cases", flat=True) for one in cases}
    if all(one.trial.case in asked for one in worse):
        return
    if not earlier.filter(UNANSWERED).update(preview=preview, cases=brief(worse)):
        Alarm.objects.create(
            prompt_id=preview.version.prompt_id, preview=preview, kind=kind, cases=brief(worse)
        )

"""Tells webhooks when a scheduled run is worse than its baseline."""

from django.utils.translation import gettext as _

from evalplatform.jobs.models import Status
from evalplatform.webhooks.announcing import announce
from evalplatform.webhooks.messages import AnnouncedCase, Announcement, WebhookEvent, case_data, case_lines
from evalsets.models import Case, Run
from evalsets.results import outcomes
from evalsets.results.comparison import RunPair


def announced_case(case_id: int, group: str) -> AnnouncedCase:
    return AnnouncedCase(case_id, group, Case(pk=case_id).get_absolute_url())


def watch_scheduled_run(run: Run, results: list[tuple[int, str]]) -> None:
    if run.trigger == Run.Trigger.SCHEDULE and run.status == Status.DONE:
        # A watcher is given only the run's counts, so the rest is read here.
        announce(WebhookEvent.RUN_WORSE, lambda: _message_if_worse(Run.objects.get(pk=run.pk)))


def _message_if_worse(run: Run) -> Announcement | None:
    """One worse case is enough, whatever got better. The message says whether chance could explain it."""
    if not run.baseline:
        return None
    pair = RunPair(run, run.baseline)
    worse = []
    for case_id, case in pair.cases.items():
        if pair.changes[case_id] == outcomes.WORSE:
            worse.append(announced_case(case_id, case.group))
    if not worse:
        return None
    comparison = pair.comparison()
    return Announcement(
        # Retrying a run's errors can turn up more.
        key=[run.pk, len(worse)],
        title=_("The scheduled run of “%(name)s” got worse") % {"name": run.evalset.name},
        lines=[comparison.in_words, *case_lines(worse)],
        path=run.get_absolute_url(),
        data={
            "evalset": run.evalset_id,
            "run": run.pk,
            "model": run.target.model,
            "baseline": comparison.baseline,
            "worse": comparison.worse,
            "better": comparison.better,
            "unchanged": comparison.unchanged,
            "p_value": comparison.p_value,
            **case_data(worse),
        },
    )

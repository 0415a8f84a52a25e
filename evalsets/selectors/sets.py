"""Sums up a set for the top of its page, and answers small questions about sets and runs."""

from dataclasses import dataclass
from datetime import date, datetime

from django.db.models import Count, OuterRef, Subquery
from django.db.models.functions import Coalesce, TruncDate
from django.utils.translation import gettext_lazy as _

from evalplatform.core.accounts.roles import Ability, can
from evalplatform.core.api.responses import described
from evalplatform.core.models import User
from evalplatform.core.sources import Origin
from evalplatform.jobs.models import Status
from evalsets import registry
from evalsets.cases import subsets
from evalsets.cases.case_data import GROUPS, INCIDENT, NORMAL
from evalsets.models import Case, EvalSet, Run
from evalsets.running.run_state import RunRow, run_row
from evalsets.selectors.cases import CaseLink

# The page warns of a set that has at least this many cases, if this share of them are normal ones.
FEWEST_CASES_TO_WARN = 10
MOSTLY_NORMAL_SHARE = 0.9
LISTED_INCIDENTS = 10


@dataclass(frozen=True)
class GroupSize:
    name: str
    cases: int


@dataclass(frozen=True)
class GroupGrowth:
    """The number of cases that a group gained on one day."""

    day: date
    group: str
    added: int


@dataclass(frozen=True, kw_only=True)
class IncidentCase(CaseLink):
    created_at: datetime
    source: Origin | None


@dataclass(frozen=True, kw_only=True)
class SetOverview:
    cases: int
    proposed: int
    without_assertions: int
    groups: list[GroupSize]
    growth: list[GroupGrowth]
    is_mostly_normal: bool
    incidents: list[IncidentCase]
    last_full_run: RunRow | None
    has_runs: bool
    gated_prompts: list[str] = described(_("The prompts whose releases it decides."))


def may_read_run(user: User, pk: int) -> bool:
    return can(user, Ability.STAFF) and Run.objects.filter(pk=pk).exists()


def prompts_gated_by(evalset_id: int) -> list[str]:
    names = []
    for source in registry.gated_prompt_sources:
        names.extend(source(evalset_id))
    return names


def case_count() -> Coalesce:
    """Returns an annotation for sets: the number of their cases that run."""
    cases = Case.objects.filter(evalset=OuterRef("pk"), state=Case.State.ACTIVE)
    count = cases.values("evalset").annotate(count=Count("pk")).values("count")
    return Coalesce(Subquery(count), 0)


def overview_of(evalset: EvalSet) -> SetOverview:
    growth = _growth_of(evalset)
    sizes = dict.fromkeys(GROUPS, 0)
    for step in growth:
        sizes[step.group] = sizes.get(step.group, 0) + step.added
    total = sum(sizes.values())
    return SetOverview(
        cases=total,
        proposed=evalset.cases.filter(state=Case.State.PROPOSED).count(),
        without_assertions=evalset.revisions.filter(assertion_types="").count(),
        groups=[GroupSize(name, size) for name, size in sizes.items()],
        growth=growth,
        is_mostly_normal=total >= FEWEST_CASES_TO_WARN and sizes[NORMAL] >= MOSTLY_NORMAL_SHARE * total,
        incidents=_latest_incidents(evalset),
        last_full_run=_last_full_run(evalset),
        has_runs=evalset.runs.exists(),
        gated_prompts=prompts_gated_by(evalset.pk),
    )


def _growth_of(evalset: EvalSet) -> list[GroupGrowth]:
    dated = evalset.listed_revisions.order_by().annotate(day=TruncDate("case__created_at"))
    counts = dated.values_list("day", "group").annotate(Count("pk"))
    return [GroupGrowth(day, group, added) for day, group, added in sorted(counts)]


def _latest_incidents(evalset: EvalSet) -> list[IncidentCase]:
    revisions = evalset.listed_revisions.filter(group=INCIDENT).order_by("-case")
    revisions = revisions.select_related("case").only("case", "title")
    return [
        IncidentCase(
            id=revision.case_id,
            url=revision.case.get_absolute_url(),
            title=revision.title,
            created_at=revision.case.created_at,
            source=revision.case.origin,
        )
        for revision in revisions[:LISTED_INCIDENTS]
    ]


def _last_full_run(evalset: EvalSet) -> RunRow | None:
    full_runs = evalset.runs.filter(subset=subsets.ALL, status=Status.DONE)
    run = full_runs.select_related("user", "rubric").first()
    return run_row(run) if run else None

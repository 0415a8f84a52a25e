"""Leads to problems from the packages below: from a case, and from the list of trajectories."""

from decimal import Decimal

import django_filters
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from evalplatform.core.sources import Origin
from monitoring.models import Occurrence, Problem, ProblemCase
from trajectories.models import Trajectory


def problem_of_case(case_id: int) -> Origin | None:
    link = ProblemCase.objects.filter(case=case_id).select_related("problem__merged_into").first()
    if link is None:
        return None
    problem = link.problem.merged_into or link.problem
    return Origin(kind="problem", id=problem.pk, title=str(problem), url=problem.get_absolute_url())


def problem_filter() -> django_filters.Filter:
    return django_filters.NumberFilter(
        method=_with_problem, min_value=1, max_value=10**18, decimal_places=0, help_text=_("A problem's id.")
    )


def _with_problem(trajectories: QuerySet[Trajectory], name: str, problem_id: Decimal) -> QuerySet[Trajectory]:
    """The id of a merged problem stands for the one that it is in."""
    merged_into = Problem.objects.filter(pk=int(problem_id)).values_list("merged_into", flat=True).first()
    occurrences = Occurrence.objects.filter(problem=merged_into or int(problem_id))
    return trajectories.filter(pk__in=occurrences.values("trajectory_id"))

"""A run names its cases by a subset or by a group, so within a set the two never share a name."""

from collections.abc import Collection, Iterable
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import translation
from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from evalsets.cases.case_data import GROUPS, clean_group
from evalsets.cases.subsets import ALL, ALL_LABEL
from evalsets.models import Case, EvalSet, Revision


def _as_group(name: str) -> str:
    """Returns the name as a group would have it, so that case and spacing make no difference."""
    try:
        return clean_group(name)
    except Refusal:
        # It is too long for a group.
        return name


def _kept_cases(evalset_id: int) -> QuerySet[Revision]:
    latest = Revision.objects.filter(case__evalset=evalset_id, is_latest=True)
    return latest.filter(case__state__in=[Case.State.ACTIVE, Case.State.PROPOSED])


def _in_every_language(labels: Collection[Any]) -> set[str]:
    """Returns lazily translated labels as each language's pages show them, in the form of a group's name."""
    names = set()
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            for label in labels:
                names.add(_as_group(str(label)))
    return names


def check_subset_names(evalset: EvalSet, subsets: list[dict[str, Any]]) -> None:
    """A name that the set already has is let through, so that it never blocks a change to another subset."""
    known = {subset["name"] for subset in evalset.subsets}
    own_groups = _kept_cases(evalset.pk).values_list("group", flat=True).distinct()
    group_names = {*GROUPS, *own_groups, *_in_every_language(GROUPS.values())}
    whole_set_names = {ALL, *_in_every_language([ALL_LABEL])}
    for subset in subsets:
        name = subset["name"]
        if name in known:
            continue
        if _as_group(name) in whole_set_names:
            detail = _("“%(name)s” stands for all the cases of a set. Give the subset another name.")
        elif _as_group(name) in group_names:
            detail = _("“%(name)s” is the name of a group. Give the subset another name.")
        else:
            continue
        raise Refusal(detail % {"name": name}, code="name_taken", field="subsets")


def group_name_problems(evalset_id: int, groups: Iterable[str]) -> dict[str, str]:
    """Returns a refusal's text for each group that would be new to the set and has a subset's name."""
    own_groups = set(groups) - GROUPS.keys()
    if not own_groups:
        return {}
    problems = {}
    for subset in EvalSet.objects.values_list("subsets", flat=True).get(pk=evalset_id):
        group = _as_group(subset["name"])
        if group in own_groups and not _kept_cases(evalset_id).filter(group=group).exists():
            detail = _("“%(name)s” is the name of a subset of this set. Give the group another name.")
            problems[group] = detail % {"name": subset["name"]}
    return problems


def check_group_names(evalset_id: int, groups: Iterable[str]) -> None:
    problems = list(group_name_problems(evalset_id, groups).values())
    if problems:
        raise Refusal(problems[0], code="name_taken", field="group")

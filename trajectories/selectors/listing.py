"""Describes a page of the list of trajectories, and what the list can be filtered by."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django.utils.translation import gettext_lazy as _

from evalplatform.core.api.responses import described
from evalplatform.core.text.cleaning import excerpt, storable
from trajectories.fees import current_fees
from trajectories.models import Facet, Trajectory
from trajectories.selectors.index import TrajectoryHead, trajectory_head
from trajectories.storage.contents import ContentLoader
from trajectories.storage.summaries import PromptUsed

ANSWER_LENGTH = 100
MAX_CHOICES = 200

row_extras: dict[str, Callable[[list[int]], Mapping[int, Any]]] = {}
"""A package above adds to the rows here, by a name. Its function takes a page's ids, and gives JSON by id."""


@dataclass(kw_only=True)
class TrajectoryRow(TrajectoryHead):
    title: str = described(_("The start of the first user message."))
    answer: str = described(_("The start of the last reply that has text."))
    fee: Decimal | None = described(_("The traced app's. It is not in the ledger."))
    extras: Any = described(_("What other tools know of it, by their names."))


@dataclass
class TraceChoices:
    apps: list[str]
    environments: list[str]
    releases: list[str]
    tags: list[str]
    models: list[str]
    prompts: list[PromptUsed]


def trajectory_rows(ids: Sequence[int]) -> list[TrajectoryRow]:
    """Returns the rows of these trajectories, in this order. The number of queries does not grow."""
    by_id = Trajectory.objects.defer("packed_outline").in_bulk(ids)
    trajectories = [by_id[pk] for pk in ids if pk in by_id]
    answers = _answers(trajectories)
    fees = current_fees(trajectories)
    extras = {name: find(list(by_id)) for name, find in row_extras.items()}
    rows = []
    for trajectory in trajectories:
        pk = trajectory.pk
        row = TrajectoryRow(
            **vars(trajectory_head(trajectory)),
            title=trajectory.summary["title"],
            answer=answers.get(pk, ""),
            fee=fees.get(pk),
            extras={name: found[pk] for name, found in extras.items() if pk in found},
        )
        rows.append(row)
    return rows


def _answers(trajectories: list[Trajectory]) -> dict[int, str]:
    content_ids = {trajectory.pk: trajectory.summary["answer"] for trajectory in trajectories}
    contents = ContentLoader()
    contents.load(content_ids.values())
    replies = {pk: contents.message(content_id) for pk, content_id in content_ids.items() if content_id}
    contents.load_texts(replies.values())
    return {pk: storable(excerpt(contents.text(reply.text), ANSWER_LENGTH)) for pk, reply in replies.items()}


def facet_values(kind: str, limit: int = MAX_CHOICES) -> list[str]:
    values = Facet.objects.filter(kind=kind).order_by("value").values_list("value", flat=True)
    return list(values.distinct()[:limit])


def apps_and_environments() -> list[tuple[str, str]]:
    """Returns each app that has traces, with each of its environments."""
    pairs = Trajectory.objects.order_by("app", "environment").values_list("app", "environment")
    return list(pairs.distinct()[: 5 * MAX_CHOICES])


def filter_choices() -> TraceChoices:
    prompts = []
    for value in facet_values("prompt_version"):
        name, _newline, version = value.rpartition("\n")
        prompts.append(PromptUsed(name, version))
    pairs = apps_and_environments()
    return TraceChoices(
        apps=sorted({app for app, _environment in pairs}),
        environments=sorted({environment for _app, environment in pairs}),
        releases=facet_values("release"),
        tags=facet_values("tag"),
        models=facet_values("model"),
        prompts=prompts,
    )

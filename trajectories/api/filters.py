"""Filters the list of trajectories."""

from collections.abc import Mapping
from typing import Any

import django_filters
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils.translation import gettext_lazy as _
from rest_framework.exceptions import ValidationError

from evalplatform.core.api.filters import Since, Until
from evalplatform.core.api.validation import refusal_from, refuse_unknown_names
from trajectories import search
from trajectories.models import ContentReference, Facet, Mark, StoredSpan, Trace, Trajectory
from trajectories.parsing.model_names import undated
from trajectories.redaction.rules import stored_forms
from trajectories.search.terms import hex_id_in, query_terms
from trajectories.selectors.listing import facet_values
from trajectories.storage.summaries import MAX_LABEL
from trajectories.storage.summarising import prompt_facet

Trajectories = QuerySet[Trajectory]
MAX_MODEL_NAMES = 10_000
MAX_QUERY_LENGTH = 200
COLUMN_OF_ORDERING = {
    "fee": "fee",
    "duration": "duration_ms",
    "duration_ms": "duration_ms",
    "turn_count": "turn_count",
    "started_at": "started_at",
    "ended_at": "ended_at",
}
ORDERINGS = [*COLUMN_OF_ORDERING, *(f"-{name}" for name in COLUMN_OF_ORDERING)]


def _with_facet(kind: str, **value: Any) -> Q:
    facets = Facet.objects.filter(kind=kind, **value)
    # An end user has few trajectories, and with IN, SQLite starts from those. Any other value has many, and
    # with EXISTS it goes through the list in order and stops as soon as it has a page.
    if kind == "end_user":
        return Q(pk__in=facets.values("trajectory"))
    return Q(Exists(facets.filter(trajectory=OuterRef("pk"))))


def _stored_labels(value: str) -> list[str]:
    """An id may be stored as it was sent, or with a stand-in."""
    return [form[:MAX_LABEL] for form in stored_forms(value)]


def _having_text(text: str) -> Q:
    matches = Q(external_id__icontains=text) | _with_facet("end_user", value=text)
    if terms := query_terms(text):
        references = ContentReference.objects.filter(content__in=search.backend().matching(terms))
        matches |= Q(pk__in=references.values("trajectory"))
    return matches


class EndedBefore(Since):
    """With `since`, this keeps the trajectories that were last active in a period."""

    def __init__(self) -> None:
        super().__init__("ended_at")
        self.lookup_expr = "lt"
        self.extra["help_text"] = _("Last active before this time.")


class TrajectoryFilter(django_filters.FilterSet):
    external_id = django_filters.CharFilter(method="by_conversation")
    app = django_filters.CharFilter()
    environment = django_filters.CharFilter()
    release = django_filters.CharFilter(method="by_facet")
    tag = django_filters.CharFilter(method="by_facet")
    mark = django_filters.ChoiceFilter(choices=Mark.choices, method="by_facet")
    end_user = django_filters.CharFilter(method="by_end_user")
    model = django_filters.CharFilter(method="by_model", help_text=_("With or without its date."))
    prompt = django_filters.CharFilter(method="by_facet", help_text=_("A prompt's name."))
    prompt_version = django_filters.CharFilter(method="by_prompt_version")
    since = Since("ended_at")
    until = Until("started_at")
    ended_before = EndedBefore()
    has_turns = django_filters.BooleanFilter("turn_count", method="by_turns")
    q = django_filters.CharFilter(
        method="by_text", max_length=MAX_QUERY_LENGTH, help_text=_("Words in a row, or an id.")
    )
    ordering = django_filters.ChoiceFilter(
        choices=[(name, name) for name in ORDERINGS],
        method="in_order",
        help_text=_("A minus sign puts the highest first. Unknown values come last."),
    )

    @classmethod
    def register(cls, name: str, added: django_filters.Filter) -> None:
        """Adds a filter for a package above this one. Call it in `AppConfig.ready()`."""
        added.field_name = added.field_name or name
        cls.declared_filters[name] = added
        cls.base_filters[name] = added

    def in_order(self, rows: Trajectories, name: str, ordering: str) -> Trajectories:
        column = F(COLUMN_OF_ORDERING[ordering.removeprefix("-")])
        direction = column.desc if ordering.startswith("-") else column.asc
        return rows.order_by(direction(nulls_last=True), "-ended_at", "-id")

    def by_conversation(self, rows: Trajectories, name: str, value: str) -> Trajectories:
        return rows.filter(external_id__in=_stored_labels(value))

    def by_end_user(self, rows: Trajectories, name: str, value: str) -> Trajectories:
        return rows.filter(_with_facet(name, value__in=_stored_labels(value)))

    def by_facet(self, rows: Trajectories, name: str, value: str) -> Trajectories:
        return rows.filter(_with_facet(name, value=value[:MAX_LABEL]))

    def by_model(self, rows: Trajectories, name: str, value: str) -> Trajectories:
        all_models = facet_values("model", limit=MAX_MODEL_NAMES)
        models = [model for model in all_models if value in (model, undated(model))]
        return rows.filter(_with_facet("model", value__in=models))

    def by_prompt_version(self, rows: Trajectories, name: str, value: str) -> Trajectories:
        if prompt := self.form.cleaned_data.get("prompt"):
            return rows.filter(_with_facet(name, value=prompt_facet(prompt, value)))
        return rows.filter(_with_facet(name, value__endswith=prompt_facet("", value)))

    def by_turns(self, rows: Trajectories, name: str, value: bool) -> Trajectories:
        return rows.filter(turn_count__gt=0) if value else rows.filter(turn_count=0)

    def by_text(self, rows: Trajectories, name: str, text: str) -> Trajectories:
        matches = Q()
        for form in stored_forms(text):
            matches |= _having_text(form)
        if hex_id := hex_id_in(text):
            matches |= Q(pk__in=Trace.objects.filter(hex_id=hex_id).values("trajectory"))
            matches |= Q(pk__in=StoredSpan.objects.filter(hex_id=hex_id).values("trace__trajectory"))
        return rows.filter(matches)


def filtered_trajectories(query: Mapping[str, Any]) -> Trajectories:
    """Returns what the list gives for this query, or refuses a query that the list would refuse."""
    refuse_unknown_names(query, TrajectoryFilter.base_filters)
    filters = TrajectoryFilter(query, Trajectory.objects.filter(span_count__gt=0))
    if not filters.is_valid():
        raise refusal_from(ValidationError(filters.errors))
    rows: Trajectories = filters.qs
    return rows

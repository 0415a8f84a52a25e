"""Serves problems: the list, statuses, merging, and making cases."""

from dataclasses import dataclass
from typing import Any

import django_filters
from django.db.models import F, QuerySet
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform.core.api.base import BaseViewSet
from evalplatform.core.api.filters import Since
from evalplatform.core.api.response_fields import documented_json
from evalplatform.core.api.responses import as_json, respond, serializer_for
from evalsets.cases.case_data import MAX_ASSERTIONS
from evalsets.cases.contexts import AssertionSerializer
from evalsets.models import EvalSet
from monitoring.actions import problem_cases, problems
from monitoring.counting.following import catch_up_for_reader
from monitoring.models import Problem, ProblemKind, ProblemStatus
from monitoring.selectors.examples import ProblemExample, examples_of
from monitoring.selectors.problems import (
    OccurrenceRow,
    ProblemDetail,
    ProblemRow,
    occurrence_rows,
    problem_detail,
    problem_row,
)

MAX_ID = 10**18
MAX_MERGED = 100
ORDERINGS = {
    "last_seen_at": "last_seen_at",
    "first_seen_at": "first_seen_at",
    "conversations": "conversation_count",
    "occurrences": "occurrence_count",
}
ORDERING_CHOICES = [(sign + name, sign + name) for name in ORDERINGS for sign in ("-", "")]


class ProblemFilter(django_filters.FilterSet):
    app = django_filters.CharFilter()
    environment = django_filters.CharFilter()
    status = django_filters.MultipleChoiceFilter(choices=ProblemStatus.choices, distinct=False)
    kind = django_filters.ChoiceFilter(choices=ProblemKind.choices)
    since = Since("last_seen_at")
    ordering = django_filters.ChoiceFilter(choices=ORDERING_CHOICES, method="in_order")

    def in_order(self, rows: QuerySet[Problem], name: str, value: str) -> QuerySet[Problem]:
        column = F(ORDERINGS[value.removeprefix("-")])
        direction = column.desc if value.startswith("-") else column.asc
        return rows.order_by(direction(nulls_last=True), "-id")


class ProblemStatusSerializer(serializers.Serializer):
    status = serializers.ChoiceField([ProblemStatus.OPEN, ProblemStatus.IGNORED, ProblemStatus.FIXED])


class ProblemMergeSerializer(serializers.Serializer):
    problems = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=MAX_ID),
        min_length=1,
        max_length=MAX_MERGED,
        help_text=_("The ids of the problems to merge into this one."),
    )


class ProblemCasesSerializer(serializers.Serializer):
    evalset = serializers.IntegerField(min_value=1, max_value=MAX_ID)
    count = serializers.IntegerField(
        min_value=1, max_value=problem_cases.MAX_COUNT, default=problem_cases.DEFAULT_COUNT
    )
    assertions = serializers.ListField(
        child=documented_json(AssertionSerializer), max_length=MAX_ASSERTIONS, required=False
    )
    rubrics = serializers.ListField(child=serializers.CharField(), max_length=MAX_ASSERTIONS, required=False)

    def validate_evalset(self, pk: int) -> EvalSet:
        evalset = EvalSet.objects.filter(pk=pk).first()
        if evalset is None:
            raise serializers.ValidationError(_("There is no eval set %(id)d.") % {"id": pk})
        return evalset


@dataclass
class MadeCases:
    ids: list[int]


@dataclass
class ProblemExamples:
    examples: list[ProblemExample]


class ProblemViewSet(BaseViewSet):
    # Putting cases together reads many traces, so no transaction is to stay open around it.
    calls_out = ("cases",)
    queryset = Problem.objects.order_by(F("last_seen_at").desc(nulls_last=True), "-id")
    serializer_class = serializer_for(ProblemDetail)
    filterset_class = ProblemFilter

    @extend_schema(responses=serializer_for(ProblemRow)(many=True))
    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Lists the problems that are not merged into another, the most recently seen first."""
        catch_up_for_reader()
        return self.paged(self.filter_queryset(self.get_queryset().filter(merged_into=None)), problem_row)

    def retrieve(self, request: Request, pk: str) -> Response:
        return respond(problem_detail(self.get_object()))

    @extend_schema(request=ProblemStatusSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Opens or ignores the problem, or marks it as fixed. Newer traffic then makes it regress."""
        problems.set_status(
            actor=self.actor, problem=self.get_object(), **self.parse(ProblemStatusSerializer)
        )
        return self.retrieve(request, pk)

    @extend_schema(request=ProblemMergeSerializer)
    @action(detail=True, methods=["post"])
    def merge(self, request: Request, pk: str) -> Response:
        """Gives this problem the others' occurrences, and those that they will have."""
        given = self.parse(ProblemMergeSerializer)
        problems.merge_problems(actor=self.actor, problem=self.get_object(), **given)
        return self.retrieve(request, pk)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def unmerge(self, request: Request, pk: str) -> Response:
        """Takes this problem out of the one that it was merged into."""
        problems.unmerge_problem(actor=self.actor, problem=self.get_object())
        return self.retrieve(request, pk)

    @extend_schema(responses=serializer_for(OccurrenceRow)(many=True))
    @action(detail=True)
    def occurrences(self, request: Request, pk: str) -> Response:
        """Lists the turns at which the problem occurred, the latest first."""
        rows = self.get_object().occurrences.order_by("-at", "-trajectory_id", "-turn", "-id")
        return self.get_paginated_response(as_json(occurrence_rows(self.paginate_queryset(rows) or [])))

    @extend_schema(responses=serializer_for(ProblemExamples))
    @action(detail=True)
    def examples(self, request: Request, pk: str) -> Response:
        """Returns a few recent examples that are unlike each other, with their recorded answers."""
        return respond(ProblemExamples(examples_of(self.get_object(), problem_cases.DEFAULT_COUNT)))

    @extend_schema(request=ProblemCasesSerializer, responses={201: serializer_for(MadeCases)})
    @action(detail=True, methods=["post"])
    def cases(self, request: Request, pk: str) -> Response:
        """Makes incident cases from examples that are unlike each other, and whose answers fail the check."""
        given = self.parse(ProblemCasesSerializer)
        ids = problem_cases.make_cases(actor=self.actor, problem=self.get_object(), **given)
        return respond(MadeCases(ids), status=201)

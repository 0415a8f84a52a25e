"""Serves scores, and the scales that say which of them are negative."""

from dataclasses import dataclass
from typing import Any

import django_filters
from django.db.models import Q
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform.core.accounts.roles import Ability, can
from evalplatform.core.api.base import Resource
from evalplatform.core.api.filters import Since, Until
from evalplatform.core.api.responses import as_json, respond, serializer_for
from evalplatform.scoring.models import Score, ScoreQuerySet, ScoreScale
from trajectories.langfuse.ids import trace_hex_id
from trajectories.models import Trajectory
from trajectories.scores import actions
from trajectories.scores.listing import score_names
from trajectories.scores.requests import ScoreScaleSerializer, SentScoreSerializer, ThumbSerializer
from trajectories.scores.responses import ScoreRow, score_rows
from trajectories.scores.selectors import scores_of
from trajectories.scores.turns import turn_numbers
from trajectories.storage.refreshing import refresh_stale


@dataclass
class ScoreNames:
    names: list[str]


class ScoreFilter(django_filters.FilterSet):
    trajectory = django_filters.NumberFilter(
        method="by_trajectory", min_value=1, max_value=2**63 - 1, decimal_places=0
    )
    name = django_filters.CharFilter(method="by_name")
    source = django_filters.ChoiceFilter(choices=Score.Source.choices)
    is_negative = django_filters.BooleanFilter()
    trace_id = django_filters.CharFilter(method="by_trace")
    app = django_filters.CharFilter()
    environment = django_filters.CharFilter()
    since = Since("created_at")
    until = Until("created_at")

    def by_trajectory(self, rows: ScoreQuerySet, name: str, value: Any) -> ScoreQuerySet:
        return scores_of(int(value), rows)

    def by_name(self, rows: ScoreQuerySet, name: str, value: str) -> ScoreQuerySet:
        return rows.filter(Q(name=value) | Q(name="", rubric__name=value))

    def by_trace(self, rows: ScoreQuerySet, name: str, value: str) -> ScoreQuerySet:
        return rows.filter(trace_id=trace_hex_id(value))


class ScoreViewSet(Resource):
    queryset = Score.objects.given().select_related("user", "rubric").order_by("-id")
    serializer_class = serializer_for(ScoreRow)
    filterset_class = ScoreFilter

    def check_permissions(self, request: Request) -> None:
        # An app's token may send scores and withdraw its own, though it may not read any.
        if self.action == "create" or (self.action == "destroy" and not can(request.user, Ability.STAFF)):
            self.read_ability = Ability.SEND_TRACES
        super().check_permissions(request)

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Lists the scores that count, the newest first."""
        scores = self.paginate_queryset(self.filter_queryset(self.get_queryset())) or []
        rows = score_rows(scores)
        if rows and rows[0].trajectory and request.query_params.get("trajectory"):
            refresh_stale(rows[0].trajectory)
            for trajectory in Trajectory.objects.filter(pk=rows[0].trajectory, span_count__gt=0):
                turn_of_score = turn_numbers(trajectory, scores)
                for row in rows:
                    row.turn = turn_of_score.get(row.id)
        return self.get_paginated_response(as_json(rows))

    def retrieve(self, request: Request, pk: str) -> Response:
        return self._respond(self.get_object())

    @extend_schema(request=SentScoreSerializer, responses={201: serializer_for(ScoreRow)})
    def create(self, request: Request) -> Response:
        """Takes an app's feedback on a trace or a conversation, before or after its spans."""
        sent = actions.SentScore(**self.parse(SentScoreSerializer))
        return self._respond(actions.receive_score(actor=self.actor, sent=sent), status=201)

    def destroy(self, request: Request, pk: str) -> Response:
        """Withdraws a thumb or an app's feedback."""
        actions.withdraw_score(actor=self.actor, score=self.get_object())
        return Response(status=204)

    @extend_schema(request=ThumbSerializer, responses={201: serializer_for(ScoreRow)})
    @action(detail=False, methods=["post"])
    def thumbs(self, request: Request) -> Response:
        """Gives a turn your thumb and note, in place of any that you gave it before."""
        return self._respond(actions.give_thumb(actor=self.actor, **self.parse(ThumbSerializer)), status=201)

    @extend_schema(responses=serializer_for(ScoreNames))
    @action(detail=False)
    def names(self, request: Request) -> Response:
        """Returns the names of the scores in production."""
        return respond(ScoreNames(score_names()))

    def _respond(self, score: Score, status: int = 200) -> Response:
        return respond(score_rows([score])[0], status=status)


class ScoreScaleViewSet(Resource):
    write_ability = Ability.ENGINEER
    queryset = ScoreScale.objects.exclude(app="")
    serializer_class = ScoreScaleSerializer
    filterset_fields = ["app", "name"]

    def partial_update(self, request: Request, pk: str) -> Response:
        """Says which scores of this name are negative, also of those that are stored."""
        scale = self.edited(ScoreScaleSerializer)
        actions.change_scale(actor=self.actor, scale=scale)
        return Response(ScoreScaleSerializer(scale).data)

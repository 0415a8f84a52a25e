"""Serves the routes inside one trajectory."""

from asgiref.sync import async_to_sync
from django.http import Http404
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform.core.api.base import Resource
from evalplatform.core.api.responses import respond, serializer_for
from evalplatform.core.api.validation import validated
from evalplatform.core.db.connections import release_connection
from trajectories import actions
from trajectories.api.requests import (
    NewRerunSerializer,
    TextRangeQuerySerializer,
    TrajectorySearchQuerySerializer,
    TranscriptQuerySerializer,
    WaterfallQuerySerializer,
)
from trajectories.assembly.outline import Turn
from trajectories.diffing.trajectories import TrajectoryComparison, compare_trajectories
from trajectories.diffing.turns import TurnDiff, diff_turn
from trajectories.models import ContentReference, Rerun, StoredSpan, Trajectory
from trajectories.rerunning.recorded_request import recorded_request
from trajectories.rerunning.responses import RerunDefaults, RerunDetail, rerun_defaults, rerun_detail
from trajectories.selectors.previews import WholeText
from trajectories.selectors.reader import TrajectoryReader
from trajectories.selectors.search import SearchMatches, search_trajectory
from trajectories.selectors.spans import SentSpan, SpanRow, sent_span, waterfall, whole_span_value
from trajectories.selectors.transcript import TranscriptPart, transcript_part
from trajectories.selectors.turns import TurnDetail, TurnInput, turn_detail, turn_input
from trajectories.storage.refreshing import refresh_for_reader

TURN_PATH = r"turns/(?P<number>\d{1,9})"
SPAN_PATH = r"spans/(?P<span>\d{1,18})"


def integer_in_path(name: str) -> OpenApiParameter:
    return OpenApiParameter(name, int, OpenApiParameter.PATH)


TURN_NUMBER = integer_in_path("number")
SPAN_ID = integer_in_path("span")


class TurnRoutes(Resource):
    calls_out = ("rerun",)

    def refreshed(self, pk: str) -> Trajectory:
        """Returns a trajectory with its new spans assembled, unless there are too many to wait for."""
        refresh_for_reader(int(pk))
        trajectory: Trajectory = get_object_or_404(self.get_queryset(), pk=pk)
        return trajectory

    def reader(self, pk: str) -> TrajectoryReader:
        return TrajectoryReader(self.refreshed(pk))

    def reader_and_turn(self, pk: str, number: str) -> tuple[TrajectoryReader, Turn]:
        reader = self.reader(pk)
        return reader, reader.turn(int(number))

    def stored_span(self, pk: str, span: str) -> StoredSpan:
        spans = StoredSpan.objects.select_related("trace").filter(trace__trajectory=int(pk))
        return get_object_or_404(spans, pk=span)

    @extend_schema(parameters=[TranscriptQuerySerializer], responses=serializer_for(TranscriptPart))
    @action(detail=True)
    def transcript(self, request: Request, pk: str) -> Response:
        """Returns what was said, without instructions or tools' results, 50 turns at a time."""
        query = validated(TranscriptQuerySerializer, request.query_params)
        return respond(transcript_part(self.reader(pk), query["start"]))

    @extend_schema(parameters=[TURN_NUMBER], responses=serializer_for(TurnDetail))
    @action(detail=True, url_path=TURN_PATH)
    def turn(self, request: Request, pk: str, number: str) -> Response:
        reader, turn = self.reader_and_turn(pk, number)
        return respond(turn_detail(reader, turn))

    @extend_schema(parameters=[TURN_NUMBER], responses=serializer_for(TurnDiff))
    @action(detail=True, url_path=TURN_PATH + "/diff")
    def diff(self, request: Request, pk: str, number: str) -> Response:
        reader, turn = self.reader_and_turn(pk, number)
        return respond(diff_turn(reader, turn))

    @extend_schema(parameters=[TURN_NUMBER], responses=serializer_for(TurnInput))
    @action(detail=True, url_path=TURN_PATH + "/input")
    def input(self, request: Request, pk: str, number: str) -> Response:
        reader, turn = self.reader_and_turn(pk, number)
        return respond(turn_input(reader, turn))

    @extend_schema(parameters=[TURN_NUMBER], responses=serializer_for(RerunDefaults))
    @action(detail=True, url_path=TURN_PATH + "/request")
    def recorded(self, request: Request, pk: str, number: str) -> Response:
        """Returns what a re-run starts from."""
        reader, turn = self.reader_and_turn(pk, number)
        return respond(rerun_defaults(recorded_request(reader, turn)))

    @extend_schema(parameters=[TURN_NUMBER], responses=serializer_for(RerunDetail)(many=True))
    @action(detail=True, url_path=TURN_PATH + "/reruns", filter_backends=[])
    def reruns(self, request: Request, pk: str, number: str) -> Response:
        """Lists the turn's re-runs, the newest first."""
        reader, turn = self.reader_and_turn(pk, number)
        reruns = Rerun.objects.filter(span=turn.span).select_related("user").prefetch_related("replies")
        return self.paged(reruns, lambda rerun: rerun_detail(reader, rerun, rerun.replies.all()))

    @extend_schema(
        parameters=[TURN_NUMBER], request=NewRerunSerializer, responses={201: serializer_for(RerunDetail)}
    )
    @reruns.mapping.post
    def rerun(self, request: Request, pk: str, number: str) -> Response:
        """No tool is ever run. A call that fails is a re-run too, with `error` set."""
        reader, turn = self.reader_and_turn(pk, number)
        options = self.parse(NewRerunSerializer)
        planned = actions.plan_rerun(actor=self.actor, reader=reader, turn=turn, **options)
        release_connection()
        async_to_sync(planned.perform)()
        if planned.refusal and not planned.replies:
            raise planned.refusal
        detail = rerun_detail(reader, planned.rerun, planned.replies)
        if planned.refusal:
            detail.refused = planned.refusal.detail
        return respond(detail, status=201)

    @extend_schema(
        parameters=[integer_in_path("content"), TextRangeQuerySerializer], responses=serializer_for(WholeText)
    )
    @action(detail=True, url_path=r"contents/(?P<content>\d{1,18})")
    def content(self, request: Request, pk: str, content: str) -> Response:
        query = validated(TextRangeQuerySerializer, request.query_params)
        get_object_or_404(ContentReference, trajectory=pk, content=content)
        text = self.reader(pk).contents.value(int(content))
        if not isinstance(text, str):
            raise Http404
        return respond(WholeText(text[query["start"] : query["end"]]))

    @extend_schema(parameters=[TrajectorySearchQuerySerializer], responses=serializer_for(SearchMatches))
    @action(detail=True)
    def search(self, request: Request, pk: str) -> Response:
        """Finds each message that has the text, at the turn where it is new."""
        query = validated(TrajectorySearchQuerySerializer, request.query_params)
        return respond(search_trajectory(self.reader(pk), query["q"]))

    @extend_schema(parameters=[WaterfallQuerySerializer], responses=serializer_for(SpanRow)(many=True))
    @action(detail=True, url_path="spans", filter_backends=[])
    def waterfall(self, request: Request, pk: str) -> Response:
        """Lists the spans depth first, trace by trace."""
        reader = self.reader(pk)
        query = validated(WaterfallQuerySerializer, request.query_params)
        turn = reader.turn(query["turn"]) if "turn" in query else None
        return self.paged(waterfall(reader, turn), lambda row: row)

    @extend_schema(parameters=[SPAN_ID], responses=serializer_for(SentSpan))
    @action(detail=True, url_path=SPAN_PATH)
    def span(self, request: Request, pk: str, span: str) -> Response:
        """Returns a span as it was sent, with every attribute."""
        return respond(sent_span(self.reader(pk), self.stored_span(pk, span)))

    @extend_schema(parameters=[SPAN_ID, integer_in_path("place")], responses=serializer_for(WholeText))
    @action(detail=True, url_path=SPAN_PATH + r"/values/(?P<place>\d{1,9})")
    def span_value(self, request: Request, pk: str, span: str, place: str) -> Response:
        return respond(whole_span_value(self.reader(pk), self.stored_span(pk, span), int(place)))

    @extend_schema(parameters=[integer_in_path("other")], responses=serializer_for(TrajectoryComparison))
    @action(detail=True, url_path=r"compare/(?P<other>\d{1,18})")
    def compare(self, request: Request, pk: str, other: str) -> Response:
        return respond(compare_trajectories(self.reader(pk), self.reader(other)))

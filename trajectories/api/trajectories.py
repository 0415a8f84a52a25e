"""Serves the collection of trajectories: listing, importing, retention and deleting."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext_lazy as _
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform.core.accounts.roles import Ability
from evalplatform.core.api.pagination import NumberedPages
from evalplatform.core.api.responses import as_json, described, respond, serializer_for
from evalplatform.core.api.validation import validated
from trajectories import actions
from trajectories.api.end_users import EndUserRoutes
from trajectories.api.filters import TrajectoryFilter
from trajectories.api.requests import (
    IndexQuerySerializer,
    RetentionQuerySerializer,
    RetentionSerializer,
    TraceFileSerializer,
)
from trajectories.api.streaming import JSON_LINES, StreamedLines
from trajectories.exporting import export_lines
from trajectories.fees import price_trajectories
from trajectories.models import Store, Trajectory
from trajectories.redaction.keys import lost_key_warning
from trajectories.selectors.index import TrajectoryIndex, trajectory_index
from trajectories.selectors.listing import TraceChoices, TrajectoryRow, filter_choices, trajectory_rows
from trajectories.storage.erasing import past_retention
from trajectories.storage.refreshing import refresh_for_reader

# A list that is sorted by fee first prices what has only just arrived, for at most this long.
MAX_PRICING_SECONDS = 0.1
# A real value in one of these is looked for by its stand-in too.
SEARCHES = {"q", "end_user", "external_id"}


class PagesWithWarning(NumberedPages):
    def get_paginated_response(self, data: Any) -> Response:
        response = super().get_paginated_response(data)
        is_search = self.request is not None and SEARCHES & self.request.query_params.keys()
        if is_search and (warning := lost_key_warning()):
            response.data["warning"] = warning
        return response

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        page_schema = super().get_paginated_response_schema(schema)
        description = str(_("It says why the search may have missed something."))
        page_schema["properties"]["warning"] = {"type": "string", "description": description}
        return page_schema


@dataclass
class ImportedTrajectories:
    ids: list[int]


@dataclass
class RetentionState:
    days: int | None = described(_("Null keeps traces for ever."))
    expired: int = described(_("How many trajectories are older than that now."))


class TrajectoryViewSet(EndUserRoutes):
    queryset = Trajectory.objects.all()
    serializer_class = serializer_for(TrajectoryRow)
    filterset_class = TrajectoryFilter
    pagination_class = PagesWithWarning

    def get_queryset(self) -> Any:
        # Events that came before their span make a trajectory with nothing to show yet.
        return super().get_queryset().filter(span_count__gt=0)

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Lists the trajectories, the most recently active first."""
        refresh_for_reader()
        if request.query_params.get("ordering", "").endswith("fee"):
            price_trajectories(seconds=MAX_PRICING_SECONDS)
        # The ids come from a database index alone, and only one page of rows is then read.
        ids: Any = self.filter_queryset(self.get_queryset()).values_list("pk", flat=True)
        if "q" in request.query_params:
            # To take every id that a search finds is quicker than to search again for the count.
            ids = list(ids)
        page_ids = self.paginate_queryset(ids) or []
        return self.get_paginated_response(as_json(trajectory_rows(page_ids)))

    @extend_schema(filters=True, responses={(200, JSON_LINES): OpenApiTypes.BINARY})
    @action(detail=False)
    def export(self, request: Request) -> StreamedLines:
        """Returns all that the filters match as OTLP/JSON, one export request to a line. It imports again."""
        refresh_for_reader()
        ids = list(self.filter_queryset(self.get_queryset()).values_list("pk", flat=True))
        return StreamedLines(export_lines(ids), "trajectories.otlp.jsonl")

    @extend_schema(parameters=[IndexQuerySerializer], responses=serializer_for(TrajectoryIndex))
    def retrieve(self, request: Request, pk: str) -> Response:
        """Returns the index of a trajectory's turns. It has no message's text."""
        query = validated(IndexQuerySerializer, request.query_params)
        return respond(trajectory_index(self.refreshed(pk), query["around"]))

    def destroy(self, request: Request, pk: str) -> Response:
        actions.delete_trajectory(actor=self.actor, trajectory=self.get_object())
        return Response(status=204)

    @extend_schema(request=TraceFileSerializer, responses={201: serializer_for(ImportedTrajectories)})
    @action(
        detail=False,
        methods=["post"],
        url_path="import",
        parser_classes=[MultiPartParser],
        read_ability=Ability.SEND_TRACES,
    )
    def import_file(self, request: Request) -> Response:
        fields = self.parse(TraceFileSerializer)
        ids = actions.import_file(actor=self.actor, name=fields["file"].name, **fields)
        return respond(ImportedTrajectories(ids), status=201)

    @extend_schema(responses=serializer_for(TraceChoices))
    @action(detail=False)
    def choices(self, request: Request) -> Response:
        """Returns the apps, models, prompt versions and other values that the list can be filtered by."""
        refresh_for_reader()
        return respond(filter_choices())

    @extend_schema(parameters=[RetentionQuerySerializer], responses=serializer_for(RetentionState))
    @action(detail=False, read_ability=Ability.ADMINISTER)
    def retention(self, request: Request) -> Response:
        """Returns how long traces are kept. With `days`, it tells what that period would delete."""
        query = validated(RetentionQuerySerializer, request.query_params)
        days = query.get("days", Store.current().retention_days)
        expired = past_retention(days).count() if days else 0
        return respond(RetentionState(days, expired))

    @extend_schema(request=RetentionSerializer, responses=serializer_for(RetentionState))
    @retention.mapping.put
    def set_retention(self, request: Request) -> Response:
        actions.set_retention(actor=self.actor, **self.parse(RetentionSerializer))
        return self.retention(request)

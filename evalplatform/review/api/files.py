"""Imports and exports a board's votes, labels and trials, and serves the record of its imports."""

from collections.abc import Callable
from typing import Any

from django.http import FileResponse
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from evalplatform.core.accounts.roles import Ability
from evalplatform.core.api.base import BaseViewSet, Resource
from evalplatform.core.api.exports import EXPORT_RESPONSES, download
from evalplatform.core.api.responses import respond, serializer_for
from evalplatform.core.api.validation import validated
from evalplatform.core.tables.writing import Table
from evalplatform.review.actions.importing import (
    ImportedToBoard,
    WithdrawnImport,
    import_file,
    withdraw_import,
)
from evalplatform.review.api import requests
from evalplatform.review.api.filters import OnBoardFilter, board_in
from evalplatform.review.api.reports import BoardReportViewSet
from evalplatform.review.api.responses import BoardImportSerializer
from evalplatform.review.files.label_exports import long_labels_table, wide_labels_table
from evalplatform.review.files.trials import trials_table
from evalplatform.review.files.votes import votes_table
from evalplatform.review.models import Board, BoardImport
from evalplatform.review.reports.reliability import SystemReliability, reliability_on

IMPORT_RESPONSES = {201: serializer_for(ImportedToBoard)}


class BoardImportViewSet(Resource):
    write_ability = Ability.ENGINEER
    queryset = BoardImport.objects.select_related("user").defer("row_ids", "texts")
    serializer_class = BoardImportSerializer
    filterset_class = OnBoardFilter
    prepares_first = ("withdraw",)

    @extend_schema(request=None, responses=serializer_for(WithdrawnImport))
    @action(detail=True, methods=["post"])
    def withdraw(self, request: Request, pk: str) -> Response:
        """Take the file's rows off its board."""
        return respond(withdraw_import(actor=self.actor, import_id=self.get_object().pk))


# A subclass imports and exports one kind of row.
class BoardFileViewSet(BaseViewSet):
    write_ability = Ability.ENGINEER
    row_kind: str

    def import_upload(self, serializer_class: type[Serializer]) -> Response:
        imported = import_file(actor=self.actor, row_kind=self.row_kind, **self.parse(serializer_class))
        return respond(imported, status=201)

    def download_table(
        self, make_table: Callable[[Board, str], Table], query: dict[str, Any]
    ) -> FileResponse:
        board = board_in(query)
        table = make_table(board, query["kind"])
        return download(table, f"{self.row_kind}-{board.pk}", query["format"])


class VoteViewSet(BoardFileViewSet):
    row_kind = BoardImport.RowKind.VOTES.value

    @extend_schema(request=requests.VoteFileSerializer, responses=IMPORT_RESPONSES)
    @action(detail=False, methods=["post"], url_path="import", parser_classes=[MultiPartParser])
    def upload(self, request: Request) -> Response:
        """Import a file with the columns question_id, turn, model_a, model_b, winner and judge."""
        return self.import_upload(requests.VoteFileSerializer)

    @extend_schema(parameters=[requests.BoardExportSerializer], responses=EXPORT_RESPONSES)
    @action(detail=False)
    def export(self, request: Request) -> FileResponse:
        query = validated(requests.BoardExportSerializer, request.query_params)
        return self.download_table(votes_table, query)


class LabelViewSet(BoardFileViewSet):
    row_kind = BoardImport.RowKind.LABELS.value

    @extend_schema(request=requests.LabelFileSerializer, responses=IMPORT_RESPONSES)
    @action(detail=False, methods=["post"], url_path="import", parser_classes=[MultiPartParser])
    def upload(self, request: Request) -> Response:
        """Import a file with the columns item, annotator and label, or item and one for each annotator."""
        return self.import_upload(requests.LabelFileSerializer)

    @extend_schema(parameters=[requests.LabelExportSerializer], responses=EXPORT_RESPONSES)
    @action(detail=False)
    def export(self, request: Request) -> FileResponse:
        query = validated(requests.LabelExportSerializer, request.query_params)
        make_table = wide_labels_table if query["layout"] == "wide" else long_labels_table
        return self.download_table(make_table, query)


class TrialViewSet(BoardFileViewSet, BoardReportViewSet):
    row_kind = BoardImport.RowKind.TRIALS.value
    serializer_class = serializer_for(SystemReliability)

    def report_on(self, board: Board) -> list[SystemReliability]:
        return reliability_on(board)

    @extend_schema(request=requests.TrialFileSerializer, responses=IMPORT_RESPONSES)
    @action(detail=False, methods=["post"], url_path="import", parser_classes=[MultiPartParser])
    def upload(self, request: Request) -> Response:
        """Import a file with the columns task_id, trial and reward."""
        return self.import_upload(requests.TrialFileSerializer)

    @extend_schema(parameters=[requests.BoardExportSerializer], responses=EXPORT_RESPONSES)
    @action(detail=False)
    def export(self, request: Request) -> FileResponse:
        query = validated(requests.BoardExportSerializer, request.query_params)
        return self.download_table(trials_table, query)

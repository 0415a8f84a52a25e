"""Serves the ledger and its reports, budgets, and the currency."""

from typing import cast

from django.http import FileResponse
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform.core.accounts.roles import Ability
from evalplatform.core.admin.base import actor_of
from evalplatform.core.api.base import Resource
from evalplatform.core.api.exports import EXPORT_RESPONSES, ExportSerializer, download
from evalplatform.core.api.responses import respond, serializer_for
from evalplatform.core.api.validation import validated
from evalplatform.core.api.writes import GuardedWrites
from evalplatform.usage import actions, serializers
from evalplatform.usage.budgets import BudgetWarnings, warnings_for
from evalplatform.usage.export import ledger_table, report_table
from evalplatform.usage.filters import LedgerFilter
from evalplatform.usage.models import Budget, Currency, LedgerEntry, LedgerQuerySet
from evalplatform.usage.report import UsageReport, usage_report
from evalplatform.usage.totals import Total


class LedgerViewSet(Resource):
    queryset = LedgerEntry.objects.select_related("user")
    serializer_class = serializers.LedgerEntrySerializer
    filterset_class = LedgerFilter

    @extend_schema(responses=serializer_for(Total), filters=True)
    @action(detail=False)
    def summary(self, request: Request) -> Response:
        return respond(self._filtered_entries().total())

    @extend_schema(parameters=[ExportSerializer], responses=EXPORT_RESPONSES, filters=True)
    @action(detail=False)
    def export(self, request: Request) -> FileResponse:
        # The other parameters are filters, which this serializer would refuse as unknown.
        query = validated(ExportSerializer, {"format": request.query_params.get("format", "csv")})
        file_type = query["format"]
        return download(ledger_table(self._filtered_entries(), file_type), "ledger", file_type)

    @extend_schema(parameters=[serializers.UsageReportQuerySerializer], responses=serializer_for(UsageReport))
    @action(detail=False)
    def report(self, request: Request) -> Response:
        query = validated(serializers.UsageReportQuerySerializer, request.query_params)
        return respond(usage_report(**query))

    @extend_schema(parameters=[serializers.UsageReportExportSerializer], responses=EXPORT_RESPONSES)
    @action(detail=False, url_path="report/export")
    def report_export(self, request: Request) -> FileResponse:
        query = validated(serializers.UsageReportExportSerializer, request.query_params)
        dimension = query.pop("by")
        file_type = query.pop("format")
        table = report_table(usage_report(**query), dimension)
        return download(table, f"usage-by-{dimension}", file_type)

    def _filtered_entries(self) -> LedgerQuerySet:
        return cast(LedgerQuerySet, self.filter_queryset(self.get_queryset()))


class BudgetViewSet(Resource):
    read_ability = Ability.ADMINISTER
    queryset = Budget.objects.select_related("user")
    serializer_class = serializers.BudgetSerializer

    def create(self, request: Request) -> Response:
        budget = Budget(**self.parse(self.serializer_class))
        return self._save(budget, status=201)

    def partial_update(self, request: Request, pk: str) -> Response:
        return self._save(self.edited(self.serializer_class), status=200)

    def destroy(self, request: Request, pk: str) -> Response:
        actions.delete_budget(actor=self.actor, budget=self.get_object())
        return Response(status=204)

    @extend_schema(responses=serializer_for(BudgetWarnings))
    @action(detail=False, read_ability=Ability.STAFF)
    def warnings(self, request: Request) -> Response:
        """Lists the budgets that concern you and are 80% spent or more."""
        return respond(BudgetWarnings(warnings_for(self.actor)))

    def _save(self, budget: Budget, status: int) -> Response:
        actions.save_budget(actor=self.actor, budget=budget)
        return Response(self.serializer_class(budget).data, status=status)


class CurrencyView(GuardedWrites):
    read_ability = Ability.STAFF
    write_ability = Ability.ADMINISTER
    serializer_class = serializers.CurrencySerializer

    def get(self, request: Request) -> Response:
        return Response(self.serializer_class(Currency.current()).data)

    def put(self, request: Request) -> Response:
        fields = validated(self.serializer_class, request.data)
        currency = actions.set_currency(actor=actor_of(request), **fields)
        return Response(self.serializer_class(currency).data)

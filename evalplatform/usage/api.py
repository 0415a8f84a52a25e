from typing import cast

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform.core.api.base import Resource
from evalplatform.usage.filters import LedgerFilter
from evalplatform.usage.models import LedgerEntry, LedgerQuerySet
from evalplatform.usage.serializers import LedgerEntrySerializer, TotalSerializer


class LedgerViewSet(Resource):
    queryset = LedgerEntry.objects.select_related("user")
    serializer_class = LedgerEntrySerializer
    filterset_class = LedgerFilter

    @extend_schema(responses=TotalSerializer, filters=True)
    @action(detail=False)
    def summary(self, request: Request) -> Response:
        entries = cast(LedgerQuerySet, self.filter_queryset(self.get_queryset()))
        return Response(TotalSerializer(entries.total()).data)

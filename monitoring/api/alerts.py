"""Serves alerts, and the team's own thresholds."""

from typing import Any

import django_filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform.core.accounts.roles import Ability
from evalplatform.core.api.base import BaseViewSet, Resource
from evalplatform.core.api.responses import respond, serializer_for
from monitoring.actions import alerts
from monitoring.models import AlertKind, AlertStatus, Threshold
from monitoring.selectors.alert_details import AlertDetail, alert_detail
from monitoring.selectors.alerts import AlertRow, alert_row, all_alerts


class AlertFilter(django_filters.FilterSet):
    app = django_filters.CharFilter()
    environment = django_filters.CharFilter()
    status = django_filters.ChoiceFilter(choices=AlertStatus.choices)
    kind = django_filters.ChoiceFilter(choices=AlertKind.choices)


class AlertViewSet(BaseViewSet):
    queryset = all_alerts()
    serializer_class = serializer_for(AlertDetail)
    filterset_class = AlertFilter

    @extend_schema(responses=serializer_for(AlertRow)(many=True))
    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Lists the alerts, the latest first."""
        return self.paged(self.filter_queryset(self.get_queryset()), alert_row)

    def retrieve(self, request: Request, pk: str) -> Response:
        return respond(alert_detail(self.get_object()))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def accept(self, request: Request, pk: str) -> Response:
        """Closes the alert of a rise or a silence that was meant. What it found then counts as normal."""
        alerts.accept_alert(actor=self.actor, alert=self.get_object())
        return self.retrieve(request, pk)


class ThresholdSerializer(serializers.ModelSerializer):
    class Meta:
        model = Threshold
        fields = ["id", *alerts.THRESHOLD_FIELDS]


class ThresholdViewSet(Resource):
    write_ability = Ability.ENGINEER
    queryset = Threshold.objects.all()
    serializer_class = ThresholdSerializer
    filterset_fields = ["app", "environment"]

    def create(self, request: Request) -> Response:
        threshold = Threshold(**self.parse(ThresholdSerializer))
        alerts.save_threshold(actor=self.actor, threshold=threshold)
        return Response(ThresholdSerializer(threshold).data, status=201)

    def partial_update(self, request: Request, pk: str) -> Response:
        threshold = self.edited(ThresholdSerializer)
        alerts.save_threshold(actor=self.actor, threshold=threshold)
        return Response(ThresholdSerializer(threshold).data)

    def destroy(self, request: Request, pk: str) -> Response:
        alerts.delete_threshold(actor=self.actor, threshold=self.get_object())
        return Response(status=204)

"""Serves the figures of an app's traffic."""

from contextlib import suppress
from datetime import date, datetime
from typing import Any

from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evalplatform.core.accounts.roles import Ability
from evalplatform.core.api.filters import check_year
from evalplatform.core.api.responses import respond, serializer_for
from evalplatform.core.api.validation import validated
from monitoring.counting.following import catch_up_for_reader
from monitoring.selectors.periods import DAY, Period
from monitoring.selectors.production import ProductionReport, production_report
from trajectories.deployments import PRODUCTION
from trajectories.storage.summaries import MAX_LABEL


class ProductionQuerySerializer(serializers.Serializer):
    app = serializers.CharField(max_length=MAX_LABEL, required=False, help_text=_("Default: all apps."))
    environment = serializers.CharField(max_length=MAX_LABEL, default=PRODUCTION)
    since = serializers.DateTimeField(
        required=False,
        validators=[check_year],
        help_text=_("A date or time, included. Default: 7 days in all."),
    )
    until = serializers.DateTimeField(
        required=False, validators=[check_year], help_text=_("A date, included, or a time, not included.")
    )

    def validate_until(self, until: datetime) -> datetime:
        # A date with no time includes its whole day.
        with suppress(ValueError):
            date.fromisoformat(self.initial_data["until"])
            return until + DAY
        return until

    def validate(self, query: dict[str, Any]) -> dict[str, Any]:
        if "since" in query and "until" in query and query["since"] >= query["until"]:
            raise serializers.ValidationError({"until": _("It must be later than “since”.")})
        return query


class ProductionView(APIView):
    read_ability = Ability.STAFF

    @extend_schema(parameters=[ProductionQuerySerializer], responses=serializer_for(ProductionReport))
    def get(self, request: Request) -> Response:
        """Sums up the conversations that were last active in a period, and in the period before."""
        query = validated(ProductionQuerySerializer, request.query_params)
        is_complete = catch_up_for_reader()
        period = Period.of(query.get("since"), query.get("until"))
        return respond(production_report(query.get("app"), query["environment"], period, is_complete))

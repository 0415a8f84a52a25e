"""Serves the home page's figures."""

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
from monitoring.selectors.overview import Overview, overview
from trajectories.storage.summaries import MAX_LABEL


class OverviewQuerySerializer(serializers.Serializer):
    app = serializers.CharField(max_length=MAX_LABEL, default=None, help_text=_("Default: all apps."))
    environment = serializers.CharField(
        max_length=MAX_LABEL,
        default=None,
        help_text=_("Default: production, or another if that has had no traffic."),
    )
    until = serializers.DateTimeField(
        default=None,
        validators=[check_year],
        help_text=_("The end of the week. Default: now, or the latest traffic if that is over a week old."),
    )
    page = serializers.IntegerField(min_value=1, default=1)


class OverviewView(APIView):
    read_ability = Ability.STAFF

    @extend_schema(parameters=[OverviewQuerySerializer], responses=serializer_for(Overview))
    def get(self, request: Request) -> Response:
        """Gives each app's week, the week before, and its top problems."""
        query = validated(OverviewQuerySerializer, request.query_params)
        return respond(overview(**query, is_complete=catch_up_for_reader()))

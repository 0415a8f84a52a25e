"""Serves the route that saves a filter of the list of trajectories as cases."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform.core.api.base import BaseViewSet
from evalplatform.core.api.responses import respond, serializer_for
from evalsets.actions.from_trajectories import CasesFromTrajectories, add_cases_from_trajectories
from evalsets.api.requests import MAX_ID, CaseEditSerializer
from evalsets.models import EvalSet
from trajectories.sampling.api import ListFiltersField

MAX_CASES_AT_ONCE = 200
SHARED_FIELDS = ("group", "assertions", "rubrics", "checks")


class TrajectoryCasesSerializer(serializers.Serializer):
    evalset = serializers.PrimaryKeyRelatedField(
        queryset=EvalSet.objects.all(), pk_field=serializers.IntegerField(min_value=1, max_value=MAX_ID)
    )
    filters = ListFiltersField()
    count = serializers.IntegerField(min_value=1, max_value=MAX_CASES_AT_ONCE, default=MAX_CASES_AT_ONCE)

    def get_fields(self) -> dict[str, serializers.Field]:
        case_fields = CaseEditSerializer().get_fields()
        return super().get_fields() | {name: case_fields[name] for name in SHARED_FIELDS}


class TrajectoryCasesViewSet(BaseViewSet):
    @extend_schema(request=TrajectoryCasesSerializer, responses={201: serializer_for(CasesFromTrajectories)})
    def create(self, request: Request) -> Response:
        """Makes a case of a turn of each conversation that the filters find."""
        added = add_cases_from_trajectories(actor=self.actor, **self.parse(TrajectoryCasesSerializer))
        return respond(added, status=201)

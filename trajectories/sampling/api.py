"""Serves the random samples of the list that go to the review desk."""

from typing import Any

from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform.core.api.base import Resource
from evalplatform.core.api.responses import respond, serializer_for
from evalplatform.core.api.validation import refuse_unknown_names
from evalplatform.review.models import MAX_NAME_LENGTH, RandomSample
from evalplatform.scoring.serializers import RubricChoiceSerializer
from trajectories.api.filters import TrajectoryFilter
from trajectories.sampling.reviewing import SentSample, send_sample_to_review

MAX_SAMPLE_SIZE = 500


class ListFiltersField(serializers.DictField):
    """Takes the query of `GET trajectories/`. A misspelt filter is refused, since it would widen the draw."""

    def __init__(self) -> None:
        child = serializers.CharField(max_length=1000, allow_blank=True)
        super().__init__(child=child, default=dict, help_text=_("The filters of the list of trajectories."))

    def to_internal_value(self, data: Any) -> dict[str, str]:
        if isinstance(data, dict):
            # JSON can say `true` where a query has only text.
            data = {name: str(value) if isinstance(value, bool) else value for name, value in data.items()}
        filters = super().to_internal_value(data)
        refuse_unknown_names(filters, TrajectoryFilter.base_filters)
        return {name: value for name, value in filters.items() if value and name != "ordering"}


class NewSampleSerializer(RubricChoiceSerializer):
    filters = ListFiltersField()
    size = serializers.IntegerField(min_value=1, max_value=MAX_SAMPLE_SIZE, default=50)
    board = serializers.CharField(max_length=MAX_NAME_LENGTH, required=False, allow_blank=True)
    guideline = serializers.CharField(max_length=60, required=False, allow_blank=True)
    reviewers = serializers.IntegerField(min_value=1, max_value=2, default=1)


class RandomSampleSerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="user.username")
    filters = serializers.DictField()

    class Meta:
        model = RandomSample
        fields = ["id", "filters", "population", "user", "created_at"]


class RandomSampleViewSet(Resource):
    queryset = RandomSample.objects.select_related("user")
    serializer_class = RandomSampleSerializer

    @extend_schema(request=NewSampleSerializer, responses={201: serializer_for(SentSample)})
    def create(self, request: Request) -> Response:
        """Draws conversations at random from a filter of the list, and sends a turn of each to the desk."""
        return respond(send_sample_to_review(actor=self.actor, **self.parse(NewSampleSerializer)), status=201)

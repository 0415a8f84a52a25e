"""Validates what the API takes."""

from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from evalplatform.core.accounts.bindings import MAX_NAME_LENGTH
from evalplatform.core.api.fields import OptionalText, Text
from evalplatform.gateway.parameters.serializers import ParametersSerializer
from trajectories.api.filters import MAX_QUERY_LENGTH

MAX_STEPS = 10
MAX_RETENTION_DAYS = 36_500


class TraceFileSerializer(serializers.Serializer):
    file = serializers.FileField()
    app = serializers.CharField(
        max_length=MAX_NAME_LENGTH, default="", allow_blank=True, help_text=_("Overrules what the file says.")
    )
    environment = serializers.CharField(
        max_length=MAX_NAME_LENGTH, default="", allow_blank=True, help_text=_("Overrules what the file says.")
    )


class NewRerunSerializer(serializers.Serializer):
    model = serializers.CharField(max_length=100, required=False, help_text=_("Default: the recorded model."))
    system_prompt = OptionalText()
    user_prompt = Text(required=False, help_text=_("Replaces the last user message."))
    parameters = ParametersSerializer(required=False)
    steps = serializers.IntegerField(
        min_value=1,
        max_value=MAX_STEPS,
        default=1,
        help_text=_("More than 1 goes on through recorded results."),
    )


class TrajectorySearchQuerySerializer(serializers.Serializer):
    q = serializers.CharField(max_length=MAX_QUERY_LENGTH)


class IndexQuerySerializer(serializers.Serializer):
    around = serializers.IntegerField(
        min_value=0,
        default=None,
        help_text=_(
            "List only the thousand turns that include this one. 0 stands for the first marked turn."
        ),
    )


class TranscriptQuerySerializer(serializers.Serializer):
    start = serializers.IntegerField(min_value=1, default=1, help_text=_("The number of the first turn."))


class TextRangeQuerySerializer(serializers.Serializer):
    start = serializers.IntegerField(min_value=0, default=0)
    end = serializers.IntegerField(min_value=0, default=None)


class WaterfallQuerySerializer(serializers.Serializer):
    turn = serializers.IntegerField(min_value=1, required=False, help_text=_("Only this turn's trace."))
    page = serializers.IntegerField(required=False)
    page_size = serializers.IntegerField(required=False)


class RetentionSerializer(serializers.Serializer):
    days = serializers.IntegerField(
        min_value=1, max_value=MAX_RETENTION_DAYS, allow_null=True, help_text=_("Null keeps traces for ever.")
    )


class RetentionQuerySerializer(serializers.Serializer):
    days = serializers.IntegerField(min_value=1, max_value=MAX_RETENTION_DAYS, required=False)

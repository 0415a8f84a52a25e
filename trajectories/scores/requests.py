"""Validates what is sent to the routes for scores."""

from typing import Any

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from evalplatform.core.api.fields import Number, OptionalText, Text
from evalplatform.scoring.models import MAX_NAME, MAX_TEXT_VALUE, ScoreScale
from evalplatform.scoring.negative import ScoreValue
from trajectories.langfuse.ids import span_hex_id, trace_hex_id

# This is the longest id that Langfuse takes.
MAX_ID_LENGTH = 800
MAX_FAILING_TEXTS = 100


@extend_schema_field({"oneOf": [{"type": "number"}, {"type": "boolean"}, {"type": "string"}]})
class ScoreValueField(serializers.Field):
    def to_internal_value(self, data: Any) -> ScoreValue:
        if isinstance(data, bool):
            return data
        if isinstance(data, str):
            return Text(trim_whitespace=True).run_validation(data)
        if isinstance(data, int | float):
            return Number().run_validation(data)
        raise serializers.ValidationError(gettext("It must be a number, true or false, or a text."))

    def to_representation(self, value: ScoreValue) -> ScoreValue:
        return value


def _optional_id(help_text: Any) -> OptionalText:
    return OptionalText(max_length=MAX_ID_LENGTH, help_text=help_text)


class SentScoreSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=MAX_NAME)
    value = ScoreValueField()
    comment = OptionalText()
    id = OptionalText(max_length=MAX_NAME, help_text=_("A later score with this id replaces this one."))
    trace_id = _optional_id(_("The trace that is scored."))
    span_id = _optional_id(_("One span of that trace."))
    external_id = _optional_id(_("The conversation that is scored, by the id that its app gave it."))
    app = OptionalText(max_length=MAX_NAME, help_text=_("The conversation's, if several apps use its id."))
    environment = OptionalText(max_length=MAX_NAME)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not attrs.get("trace_id") and not attrs.get("external_id"):
            raise serializers.ValidationError(gettext("Send a “trace_id” or an “external_id”."))
        if attrs.get("span_id") and not attrs.get("trace_id"):
            raise serializers.ValidationError({"span_id": gettext("It needs a “trace_id”.")})
        if attrs.get("trace_id"):
            attrs["trace_id"] = trace_hex_id(attrs["trace_id"])
        if attrs.get("span_id"):
            attrs["span_id"] = span_hex_id(attrs["span_id"])
        return attrs


class ThumbSerializer(serializers.Serializer):
    span = serializers.IntegerField(
        min_value=1, max_value=2**63 - 1, help_text=_("A turn's `id`, which is that of its span.")
    )
    value = serializers.BooleanField(help_text=_("True is a thumb up."))
    comment = OptionalText()


class ScoreScaleSerializer(serializers.ModelSerializer):
    fails_at_or_below = Number(allow_null=True, required=False)
    fails_at_or_above = Number(allow_null=True, required=False)
    failing_texts = serializers.ListField(
        child=serializers.CharField(max_length=MAX_TEXT_VALUE), max_length=MAX_FAILING_TEXTS, required=False
    )

    class Meta:
        model = ScoreScale
        fields = ["id", "app", "name", "lowest", "highest"]
        fields += ["fails_at_or_below", "fails_at_or_above", "failing_texts"]
        # A scale's app and name cannot be changed.
        validators: list[Any] = []

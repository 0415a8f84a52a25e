from typing import Any

from rest_framework import serializers

from evalplatform.usage.models import LedgerEntry
from evalplatform.usage.totals import Usage


class UsageSerializer(serializers.Serializer):
    input_tokens = serializers.IntegerField(allow_null=True)
    cache_read_tokens = serializers.IntegerField(allow_null=True)
    cache_write_tokens = serializers.IntegerField(allow_null=True)
    output_tokens = serializers.IntegerField(allow_null=True)
    reasoning_tokens = serializers.IntegerField(allow_null=True)
    fee = serializers.DecimalField(max_digits=None, decimal_places=None, allow_null=True)

    def to_representation(self, usage: Usage) -> dict[str, Any]:
        return usage.as_json()


class TotalSerializer(serializers.Serializer):
    calls = serializers.IntegerField()
    usage = UsageSerializer()
    unknown_cost_calls = serializers.IntegerField()


class LedgerEntrySerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="user.username")
    usage = UsageSerializer()

    class Meta:
        model = LedgerEntry
        fields = [
            *["id", "at", "user", "source", "origin_kind", "origin_id", "model", "outcome", "error_code"],
            *["attempts", "broken_attempts", "usage", "latency_ms", "first_token_ms"],
        ]

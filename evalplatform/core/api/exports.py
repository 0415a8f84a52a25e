from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers

from evalplatform.core.tables.writing import CONTENT_TYPES

EXPORT_RESPONSES = {(200, media.split(";")[0]): OpenApiTypes.BINARY for media in CONTENT_TYPES.values()}


class ExportSerializer(serializers.Serializer):
    format = serializers.ChoiceField(list(CONTENT_TYPES), default="csv")

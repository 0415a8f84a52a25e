import math
from typing import Any

from rest_framework import serializers

MAX_TEXT_LENGTH = 100_000


class Text(serializers.CharField):
    """A prompt or question, kept exactly as typed."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"max_length": MAX_TEXT_LENGTH, "trim_whitespace": False, **options})

    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(data)
        if not self.allow_blank and not text.strip():
            self.fail("blank")
        return text


class OptionalText(Text):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"allow_blank": True, "allow_null": True, "required": False, **options})

    def run_validation(self, data: Any = serializers.empty) -> str:
        return super().run_validation(data) or ""


class TextOrNull(serializers.CharField):
    """For output: an empty text is sent as null."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"allow_null": True, "read_only": True, **options})

    def to_representation(self, value: str) -> Any:
        return value or None


class Number(serializers.FloatField):
    """NaN passes every comparison with a bound, so it is refused first."""

    def to_internal_value(self, data: Any) -> float:
        number = super().to_internal_value(data)
        if isinstance(data, bool) or not math.isfinite(number):
            self.fail("invalid")
        return number

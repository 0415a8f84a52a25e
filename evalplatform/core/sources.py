"""How one tool starts from another's prompt without importing it: by a kind and an id."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.db import models
from django.utils.translation import gettext as _
from rest_framework import serializers

from evalplatform.core.errors import Refusal


@dataclass(frozen=True)
class Conversation:
    """Plain text, as a model would get it: no placeholder is left in it."""

    model: str
    system_prompt: str
    messages: list[dict[str, str]]
    user_prompt: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Origin:
    kind: str
    id: int
    title: str
    url: str


@dataclass(frozen=True)
class SourceKind:
    model: type[models.Model]
    conversation: Callable[[Any], Conversation]
    title: Callable[[Any], str]


kinds: dict[str, SourceKind] = {}


def load_conversation(*, kind: str, id: int) -> Conversation:
    if kind not in kinds:
        raise Refusal(_("The kind must be one of: %(kinds)s.") % {"kinds": ", ".join(kinds)}, field="source")
    try:
        return kinds[kind].conversation(kinds[kind].model._default_manager.get(pk=id))
    except ObjectDoesNotExist:
        raise Refusal(_("There is no %(kind)s %(id)d.") % {"kind": kind, "id": id}, field="source") from None


class Derived(models.Model):
    """A row that may have been made from another tool's."""

    source_kind = models.CharField(max_length=32, blank=True, editable=False)
    source_id = models.BigIntegerField(null=True, editable=False)

    class Meta:
        abstract = True

    @property
    def origin(self) -> Origin | None:
        kind = kinds.get(self.source_kind)
        row: Any = kind and kind.model._default_manager.filter(pk=self.source_id).first()
        return (
            Origin(self.source_kind, row.pk, kind.title(row), row.get_absolute_url())
            if kind and row
            else None
        )


class SourceSerializer(serializers.Serializer):
    kind = serializers.CharField(max_length=32)
    id = serializers.IntegerField(min_value=1)


class OriginSerializer(SourceSerializer):
    title = serializers.CharField()
    url = serializers.CharField()

"""Serves the apps' settings for redaction."""

import secrets
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform.core.accounts.bindings import MAX_NAME_LENGTH
from evalplatform.core.accounts.roles import Ability
from evalplatform.core.api.base import Resource
from evalplatform.core.api.fields import Text
from evalplatform.core.api.responses import described, respond, serializer_for
from evalplatform.core.errors import Refusal
from trajectories.redaction import actions
from trajectories.redaction.keys import KEY_BYTES, lost_key_warning
from trajectories.redaction.models import MAX_SERVICES, Redaction
from trajectories.redaction.patterns import MAX_PATTERNS, NamedPattern, check_pattern
from trajectories.redaction.redactor import Redactor
from trajectories.redaction.stand_ins import NAME

MAX_REGIONS = 10
RULE_FIELDS = ["emails", "phones", "identity_numbers", "card_numbers", "phone_regions", "patterns"]


class RedactionPatternSerializer(serializers.Serializer):
    name = serializers.RegexField(
        rf"^{NAME}\Z",
        help_text=_("It begins the pattern's stand-ins."),
        error_messages={"invalid": _("Use up to 30 letters, digits or underscores.")},
    )
    pattern = Text()


class RedactionRulesSerializer(serializers.ModelSerializer):
    phone_regions = serializers.ListField(
        child=serializers.CharField(),
        max_length=MAX_REGIONS,
        required=False,
        help_text=_("Where a number with no country code may be from. Default: CN and US."),
    )
    patterns = serializers.ListField(
        child=RedactionPatternSerializer(), max_length=MAX_PATTERNS, required=False
    )

    def validate_phone_regions(self, regions: list[str]) -> list[str]:
        # The library is slow to load, and only this and redaction itself need it.
        from trajectories.redaction.phones import known_regions

        regions = list(dict.fromkeys(region.upper() for region in regions))
        for region in regions:
            if region not in known_regions():
                detail = gettext("“%(region)s” is not a region's two-letter code, such as CN or GB.")
                raise serializers.ValidationError(detail % {"region": region[:20]})
        return regions

    def validate_patterns(self, patterns: list[dict[str, str]]) -> list[dict[str, str]]:
        for fields in patterns:
            # A partial update would let a pattern through that lacks one.
            if fields.keys() != {"name", "pattern"}:
                raise serializers.ValidationError(gettext("Each needs a name and a pattern."))
            try:
                check_pattern(NamedPattern(**fields))
            except Refusal as refusal:
                raise serializers.ValidationError(refusal.detail) from None
        return [dict(fields) for fields in patterns]


class RedactionSerializer(RedactionRulesSerializer):
    services = serializers.ListField(
        child=serializers.CharField(max_length=MAX_NAME_LENGTH),
        max_length=MAX_SERVICES,
        required=False,
        help_text=_(
            "Other services that have spans in this app's traces. New ones are added as they are seen."
        ),
    )

    class Meta:
        model = Redaction
        fields = ["id", "app", *RULE_FIELDS, "services"]


class RedactionTrialSerializer(RedactionRulesSerializer):
    text = Text()

    class Meta:
        model = Redaction
        fields = ["text", *RULE_FIELDS]


@dataclass
class RedactedText:
    text: str


@dataclass
class RedactionKeyState:
    warning: str | None = described(_("It says so if a key is lost."))


class RedactionViewSet(Resource):
    queryset = Redaction.objects.all()
    serializer_class = RedactionSerializer
    read_ability = Ability.ADMINISTER
    filterset_fields = ["app"]

    def create(self, request: Request) -> Response:
        """Has personal data replaced in all that an app sends from now on."""
        redaction = Redaction(**self.parse(RedactionSerializer))
        actions.save_redaction(actor=self.actor, redaction=redaction)
        return Response(RedactionSerializer(redaction).data, status=201)

    def partial_update(self, request: Request, pk: str) -> Response:
        redaction = self.edited(RedactionSerializer)
        actions.save_redaction(actor=self.actor, redaction=redaction)
        return Response(RedactionSerializer(redaction).data)

    def destroy(self, request: Request, pk: str) -> Response:
        actions.delete_redaction(actor=self.actor, redaction=self.get_object())
        return Response(status=204)

    @extend_schema(request=RedactionTrialSerializer, responses=serializer_for(RedactedText))
    @action(detail=False, methods=["post"], url_path="try")
    def trial(self, request: Request) -> Response:
        """Shows what rules would make of a text. It stores nothing, and its stand-ins are made up."""
        fields: dict[str, Any] = self.parse(RedactionTrialSerializer)
        text = fields.pop("text")
        redactor = Redactor(Redaction(**fields).rules, secrets.token_bytes(KEY_BYTES))
        return respond(RedactedText(redactor.text(text)))

    @extend_schema(responses=serializer_for(RedactionKeyState))
    @action(detail=False, url_path="lost-keys", read_ability=Ability.STAFF)
    def lost_keys(self, request: Request) -> Response:
        return respond(RedactionKeyState(lost_key_warning()))

    @extend_schema(operation_id="redactions_lost_keys_forget", responses={204: None})
    @lost_keys.mapping.delete
    def forget_lost_keys(self, request: Request) -> Response:
        """Gives the lost keys up for good, which ends the warnings."""
        actions.forget_lost_keys(actor=self.actor)
        return Response(status=204)

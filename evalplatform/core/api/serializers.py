"""Defines the JSON of users, tokens and the audit trail."""

from django.conf import settings
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from evalplatform.core.api.fields import ByName
from evalplatform.core.models import ApiToken, AuditEntry, User


class UserSerializer(serializers.ModelSerializer):
    password = serializers.CharField(write_only=True, required=False, max_length=1000, trim_whitespace=False)

    class Meta:
        model = User
        fields = ["id", "username", "email", "role", "language", "is_active", "password", "created_at"]


class MeSerializer(serializers.ModelSerializer):
    language = serializers.ChoiceField(settings.LANGUAGES, allow_blank=True, read_only=True)

    class Meta:
        model = User
        fields = ["id", "username", "role", "language"]
        read_only_fields = fields


class OwnChoicesSerializer(serializers.ModelSerializer):
    class Meta:
        model = User
        fields = ["language"]


class OwnPasswordSerializer(serializers.Serializer):
    current_password = serializers.CharField(max_length=1000, trim_whitespace=False)
    new_password = serializers.CharField(max_length=1000, trim_whitespace=False)


class TokenSerializer(serializers.ModelSerializer):
    user = ByName(
        slug_field="username", queryset=User.objects.all(), required=False, help_text=_("Default: yourself.")
    )
    lapses_at = serializers.DateTimeField(
        source="user.tokens_lapse_at",
        read_only=True,
        allow_null=True,
        help_text=_("Only a single-sign-on account's tokens lapse. Signing in renews them."),
    )

    class Meta:
        model = ApiToken
        fields = [
            "id",
            "name",
            "user",
            "app",
            "environment",
            "prefix",
            "created_at",
            "last_used_at",
            "revoked_at",
            "lapses_at",
        ]


class NewTokenSerializer(TokenSerializer):
    token = serializers.SerializerMethodField(help_text=_("Shown this once."))

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]

    def get_token(self, token: ApiToken) -> str:
        # The row does not hold its secret, so the view passes it in.
        return self.context["secret"]


class AuditEntrySerializer(serializers.ModelSerializer):
    class Meta:
        model = AuditEntry
        fields = ["id", "at", "actor", "action", "target_kind", "target_id", "target", "detail"]

"""Serves the routes for users, tokens and the audit trail."""

from typing import cast

from django.contrib.auth.password_validation import validate_password
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform.core.accounts.roles import Ability
from evalplatform.core.actions.tokens import issue_token, revoke_token
from evalplatform.core.actions.users import change_own_password, choose_language, save_user
from evalplatform.core.api.base import Resource
from evalplatform.core.api.serializers import (
    AuditEntrySerializer,
    MeSerializer,
    NewTokenSerializer,
    OwnChoicesSerializer,
    OwnPasswordSerializer,
    TokenSerializer,
    UserSerializer,
)
from evalplatform.core.api.validation import validated
from evalplatform.core.api.writes import GuardedWrites
from evalplatform.core.models import ApiToken, AuditEntry, User
from evalplatform.core.selectors import visible_tokens


class UserViewSet(Resource):
    read_ability = Ability.ADMINISTER
    queryset = User.objects.all()
    serializer_class = UserSerializer

    def create(self, request: Request) -> Response:
        user = User(**self.parse(UserSerializer))
        return self._save(user, status=201)

    def partial_update(self, request: Request, pk: str) -> Response:
        return self._save(self.edited(UserSerializer), status=200)

    def _save(self, user: User, *, status: int) -> Response:
        password_changed = "password" in self.request.data
        if password_changed:
            # The field holds the password as it was sent, until it is hashed here.
            validate_password(user.password, user)
            user.set_password(user.password)
        save_user(actor=self.actor, user=user, password_changed=password_changed)
        return Response(UserSerializer(user).data, status=status)


class MeView(GuardedWrites):
    """The user who asks, whatever their role."""

    permission_classes = [IsAuthenticated]

    @extend_schema(responses=MeSerializer)
    def get(self, request: Request) -> Response:
        return Response(MeSerializer(request.user).data)

    @extend_schema(request=OwnChoicesSerializer, responses=MeSerializer)
    def patch(self, request: Request) -> Response:
        fields = validated(OwnChoicesSerializer, request.data)
        if "language" in fields:
            choose_language(actor=cast(User, request.user), language=fields["language"])
        return self.get(request)


class OwnPasswordView(GuardedWrites):
    permission_classes = [IsAuthenticated]

    @extend_schema(request=OwnPasswordSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """Change your own password. Your browser sessions end, and your tokens stay."""
        passwords = validated(OwnPasswordSerializer, request.data)
        change_own_password(actor=cast(User, request.user), **passwords)
        return Response(status=204)


class TokenViewSet(Resource):
    queryset = ApiToken.objects.none()
    serializer_class = TokenSerializer

    def get_queryset(self) -> QuerySet[ApiToken]:
        return visible_tokens(self.actor)

    @extend_schema(responses={201: NewTokenSerializer})
    def create(self, request: Request) -> Response:
        fields = self.parse(TokenSerializer)
        token, secret = issue_token(
            actor=self.actor,
            user=fields.get("user", self.actor),
            name=fields.get("name", ""),
            app=fields.get("app", ""),
            environment=fields.get("environment", ""),
        )
        serializer = NewTokenSerializer(token, context={"secret": secret})
        return Response(serializer.data, status=201)

    def destroy(self, request: Request, pk: str) -> Response:
        """Revoke a token. It stays in the list."""
        revoke_token(actor=self.actor, token=self.get_object())
        return Response(status=204)


class AuditViewSet(Resource):
    read_ability = Ability.ADMINISTER
    queryset = AuditEntry.objects.all()
    serializer_class = AuditEntrySerializer
    filterset_fields = ["actor", "action", "target_kind"]

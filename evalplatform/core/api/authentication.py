"""Authenticates an API request by the token in its `Authorization` header."""

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from evalplatform.core.accounts.tokens import user_for_token, why_refused
from evalplatform.core.models import User
from evalplatform.core.web.languages import activate_user_language


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, None] | None:
        scheme, _space, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        user = user_for_token(secret.strip())
        if user is None:
            raise AuthenticationFailed(why_refused(secret.strip()))
        activate_user_language(user)
        return user, None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"

"""Serves the routes that list and erase what one end user left."""

from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform.core.accounts.roles import Ability
from evalplatform.core.api.responses import respond, serializer_for
from evalplatform.core.api.validation import validated
from trajectories import erasure
from trajectories.api.turns import TurnRoutes


class EndUserSerializer(serializers.Serializer):
    end_user = serializers.CharField(max_length=10_000)
    turns = serializers.ListField(
        child=serializers.IntegerField(min_value=1),
        required=False,
        help_text=_("Turns from `unattributed` that are theirs too."),
    )


class EndUserRoutes(TurnRoutes):
    @extend_schema(parameters=[EndUserSerializer], responses=serializer_for(erasure.EndUserData))
    @action(detail=False, url_path="delete-end-user", read_ability=Ability.ADMINISTER)
    def end_users_data(self, request: Request) -> Response:
        """Lists all that deleting this end user would erase."""
        query = validated(EndUserSerializer, request.query_params)
        return respond(erasure.list_end_users_data(actor=self.actor, **query))

    @extend_schema(request=EndUserSerializer, responses=serializer_for(erasure.DeletedEndUser))
    @end_users_data.mapping.post
    def delete_end_user(self, request: Request) -> Response:
        """Deletes every trajectory that has a span of this end user, and erases all that was made from it."""
        return respond(erasure.delete_end_user(actor=self.actor, **self.parse(EndUserSerializer)))

"""Serves monitors: their settings, trials, verdicts, runs on the past, and samples for people to label."""

import math
from typing import Any

import django_filters
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from evalplatform.core.api.base import BaseViewSet
from evalplatform.core.api.response_fields import documented_json
from evalplatform.core.api.responses import as_json, respond, serializer_for
from evalplatform.core.api.validation import validated
from evalplatform.review.actions.sending import SentToReview
from evalplatform.scoring.judging.sentences import MAX_SENTENCE_LENGTH
from evalplatform.scoring.statistics.corrected_rates import MIN_LABELS
from evalsets.cases.case_data import MAX_ASSERTIONS
from evalsets.cases.contexts import AssertionSerializer
from monitoring.actions import monitor_samples, monitors
from monitoring.models import MAX_MONITOR_NAME, Monitor
from monitoring.selectors.monitor_costs import CheckingCost, MonitorCosts, monitor_costs, period_cost
from monitoring.selectors.monitors import (
    HAS_VERDICT,
    CheckedAnswer,
    MonitorDetail,
    MonitorRow,
    checked_answer,
    monitor_detail,
    monitor_rows,
    scores_with,
)
from trajectories.sampling.api import MAX_SAMPLE_SIZE
from trajectories.storage.refreshing import refresh_stale
from trajectories.storage.summaries import MAX_LABEL

ASSEMBLING_SECONDS = 0.5


class MonitorFilter(django_filters.FilterSet):
    app = django_filters.CharFilter()
    environment = django_filters.CharFilter()
    is_on = django_filters.BooleanFilter()


class MonitorChangeSerializer(serializers.Serializer):
    assertions = serializers.ListField(
        child=documented_json(AssertionSerializer), max_length=MAX_ASSERTIONS, required=False
    )
    rubric = serializers.CharField(
        max_length=MAX_SENTENCE_LENGTH,
        required=False,
        allow_blank=True,
        help_text=_("A sentence that says what a good answer does, or the name of a ready-made rubric."),
    )
    judge = serializers.CharField(max_length=100, required=False, allow_blank=True)
    sample = serializers.FloatField(
        min_value=0, max_value=1, required=False, help_text=_("The share of conversations to check.")
    )
    is_on = serializers.BooleanField(required=False)

    def validate_sample(self, share: float) -> float:
        if math.isnan(share):
            raise serializers.ValidationError(_("A valid number is required."))
        return share


class NewMonitorSerializer(MonitorChangeSerializer):
    name = serializers.CharField(max_length=MAX_MONITOR_NAME)
    app = serializers.CharField(max_length=MAX_LABEL)
    environment = serializers.CharField(max_length=MAX_LABEL, required=False)
    is_on = serializers.BooleanField(default=True)


class PastPeriodSerializer(serializers.Serializer):
    since = serializers.DateTimeField()
    until = serializers.DateTimeField(default=timezone.now)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs["since"] >= attrs["until"]:
            raise serializers.ValidationError({"since": _("The period must begin before it ends.")})
        return attrs


class CheckedAnswersQuerySerializer(serializers.Serializer):
    verdict = serializers.ChoiceField(list(HAS_VERDICT), required=False)
    trial = serializers.BooleanField(default=False, help_text=_("List the answers of the latest trial."))


class NewMonitorSampleSerializer(serializers.Serializer):
    size = serializers.IntegerField(
        min_value=MIN_LABELS, max_value=MAX_SAMPLE_SIZE, default=monitor_samples.DEFAULT_SIZE
    )
    reviewers = serializers.IntegerField(min_value=1, max_value=2, default=1)


def _query(request: Request, serializer_class: type[serializers.Serializer]) -> dict[str, Any]:
    given = {name: value for name, value in request.query_params.items() if name not in ("page", "page_size")}
    return validated(serializer_class, given)


class MonitorViewSet(BaseViewSet):
    # These read many traces, so no transaction is to stay open around them.
    calls_out = ("trial", "samples", "past_run", "past_run_estimate")
    queryset = Monitor.objects.all()
    serializer_class = serializer_for(MonitorDetail)
    filterset_class = MonitorFilter

    @extend_schema(responses=serializer_for(MonitorRow)(many=True))
    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        page = self.paginate_queryset(self.filter_queryset(self.get_queryset())) or []
        return self.get_paginated_response(as_json(monitor_rows(page)))

    def retrieve(self, request: Request, pk: str) -> Response:
        return respond(monitor_detail(self.get_object()))

    @extend_schema(request=NewMonitorSerializer, responses={201: serializer_for(MonitorDetail)})
    def create(self, request: Request) -> Response:
        """Makes a monitor. Unless `is_on` is false, it checks the traffic that arrives from now on."""
        monitor = monitors.create_monitor(actor=self.actor, **self.parse(NewMonitorSerializer))
        return respond(monitor_detail(monitor), status=201)

    @extend_schema(request=MonitorChangeSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Switches it on or off, or changes its sample or its check. A new check has results of its own."""
        monitors.change_monitor(
            actor=self.actor, monitor=self.get_object(), **self.parse(MonitorChangeSerializer)
        )
        return self.retrieve(request, pk)

    def destroy(self, request: Request, pk: str) -> Response:
        """Deletes a monitor that has scored nothing."""
        monitors.delete_monitor(actor=self.actor, monitor=self.get_object())
        return Response(status=204)

    @extend_schema(responses=serializer_for(MonitorCosts))
    @action(detail=True)
    def estimate(self, request: Request, pk: str) -> Response:
        """Estimates what a trial would cost, and a week of traffic."""
        refresh_stale(seconds=ASSEMBLING_SECONDS)
        return respond(monitor_costs(self.get_object()))

    @extend_schema(request=None, responses={202: serializer_for(MonitorDetail)})
    @action(detail=True, methods=["post"])
    def trial(self, request: Request, pk: str) -> Response:
        """Tries the check on a few recent answers. `answers/?trial=true` lists the verdicts."""
        refresh_stale(seconds=ASSEMBLING_SECONDS)
        monitors.try_monitor(actor=self.actor, monitor=self.get_object())
        return respond(monitor_detail(self.get_object()), status=202)

    @extend_schema(
        parameters=[CheckedAnswersQuerySerializer], responses=serializer_for(CheckedAnswer)(many=True)
    )
    @action(detail=True)
    def answers(self, request: Request, pk: str) -> Response:
        """Lists the answers that the present check has been applied to, the latest first."""
        query = _query(request, CheckedAnswersQuerySerializer)
        scores = scores_with(self.get_object().present_check(), query.get("verdict"), of_trial=query["trial"])
        return self.paged(scores, checked_answer)

    @extend_schema(request=PastPeriodSerializer, responses=serializer_for(CheckingCost))
    @action(detail=True, methods=["post"], url_path="past-run/estimate")
    def past_run_estimate(self, request: Request, pk: str) -> Response:
        """Estimates what it would cost to check the period's unchecked answers. It changes nothing."""
        refresh_stale(seconds=ASSEMBLING_SECONDS)
        return respond(period_cost(self.get_object(), **self.parse(PastPeriodSerializer)))

    @extend_schema(request=PastPeriodSerializer, responses={202: serializer_for(MonitorDetail)})
    @action(detail=True, methods=["post"], url_path="past-run")
    def past_run(self, request: Request, pk: str) -> Response:
        """Checks the answers of a period that have no verdict yet."""
        refresh_stale(seconds=ASSEMBLING_SECONDS)
        monitors.start_past_run(
            actor=self.actor, monitor=self.get_object(), **self.parse(PastPeriodSerializer)
        )
        return respond(monitor_detail(self.get_object()), status=202)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], url_path="past-run/cancel")
    def past_run_cancel(self, request: Request, pk: str) -> Response:
        monitors.cancel_past_run(actor=self.actor, monitor=self.get_object())
        return self.retrieve(request, pk)

    @extend_schema(request=NewMonitorSampleSerializer, responses={201: serializer_for(SentToReview)})
    @action(detail=True, methods=["post"])
    def samples(self, request: Request, pk: str) -> Response:
        """Sends a random sample of the judged answers to the review desk, for the corrected rate."""
        given = self.parse(NewMonitorSampleSerializer)
        sent = monitor_samples.send_monitor_sample(actor=self.actor, monitor=self.get_object(), **given)
        return respond(sent, status=201)

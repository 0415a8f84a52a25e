"""Lets engineers say which scores of a name are negative."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminTextareaWidget

from evalplatform.core.accounts.roles import Ability
from evalplatform.core.admin.base import RoleAdmin, actor_of
from evalplatform.core.text.cleaning import listed
from evalplatform.scoring.models import ScoreScale
from trajectories.scores.actions import SCALE_RULES, change_scale


class LinesField(forms.CharField):
    """Edits a list of texts, with one on each line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        lines = (super().to_python(value) or "").splitlines()
        return [line.strip() for line in lines if line.strip()]


class ScoreScaleForm(forms.ModelForm):
    failing_texts = LinesField(
        label=_("Negative texts"),
        help_text=_("One on each line. With none, words such as “bad” and “dislike” are negative."),
        required=False,
        widget=UnfoldAdminTextareaWidget(attrs={"rows": 4}),
    )


@admin.register(ScoreScale)
class ScoreScaleAdmin(RoleAdmin):
    change_ability = Ability.ENGINEER
    form = ScoreScaleForm
    list_display = ["name", "app", "lowest", "highest", "negative_when"]
    list_filter = ["app"]
    list_before_template = "trajectories/score_scales.html"
    readonly_fields = ["name", "app", "lowest", "highest"]
    fields = [*readonly_fields, *SCALE_RULES]

    def get_queryset(self, request: HttpRequest) -> Any:
        # A score has no app only while it waits for its spans.
        return super().get_queryset(request).exclude(app="")

    @admin.display(description=_("negative when"))
    def negative_when(self, scale: ScoreScale) -> str:
        rules = list(scale.failing_texts)
        if scale.fails_at_or_below is not None:
            rules.append(f"≤ {scale.fails_at_or_below:g}")
        if scale.fails_at_or_above is not None:
            rules.append(f"≥ {scale.fails_at_or_above:g}")
        return listed(rules) if rules else gettext("By the built-in rule")

    def save_model(self, request: HttpRequest, obj: ScoreScale, form: Any, change: bool) -> None:
        change_scale(actor=actor_of(request), scale=obj)

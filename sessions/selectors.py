from collections.abc import Callable
from typing import Any

from django.http import HttpRequest

from evalplatform.core.models import User
from evalplatform.core.roles import Ability, can
from evalplatform.gateway.models import LanguageModel
from evalplatform.scoring.selectors import latest_rubrics
from sessions.models import Batch, Session


def may_read(model: type[Session] | type[Batch]) -> Callable[[User, int], bool]:
    return lambda user, pk: can(user, Ability.STAFF) and model.objects.filter(pk=pk).exists()


def recent_sessions(request: HttpRequest) -> dict[str, Any]:
    return {
        "sessions": Session.objects.filter(batch=None).select_related("user")[:8],
        "may_submit": can(request.user, Ability.ENGINEER),
    }


def form_choices() -> dict[str, Any]:
    models = LanguageModel.objects.filter(is_active=True).select_related("provider")
    return {
        "models": [
            {"code": model.code, "families": model.families, "scripted": model.provider.is_scripted}
            for model in models
        ],
        "rubrics": [{"name": rubric.name, "version": rubric.version} for rubric in latest_rubrics()],
    }

"""The record of which rows belong to the demo."""

from typing import Any

from django.db import models

from evalplatform.webhooks.messages import Announcement


def _link_to(model: str) -> Any:
    return models.ForeignKey(model, models.SET_NULL, null=True, related_name="+")


class Demo(models.Model):
    """It names the demo's rows, whatever they are called. Each is noted in the transaction that makes it."""

    user = _link_to("core.User")
    provider = _link_to("gateway.Provider")
    evalset = _link_to("evalsets.EvalSet")
    prompt = _link_to("prompts.Prompt")
    trajectory = _link_to("trajectories.Trajectory")
    incident = _link_to("evalsets.Case")
    run = _link_to("evalsets.Run")
    session = _link_to("eval_sessions.Session")
    board = _link_to("review.Board")
    # All the traffic, monitors, problems and alerts of the app with this name are the demo's.
    app = models.CharField(max_length=100, blank=True, default="")
    is_loaded = models.BooleanField(default=False)

    def __str__(self) -> str:
        return "demo"


def own_ids(model: type[models.Model]) -> list[int]:
    """Returns the ids of the demo's rows in one table."""
    ids: list[int] = []
    for field in Demo._meta.fields:
        if field.related_model is model:
            ids += Demo.objects.exclude(**{field.name: None}).values_list(field.name, flat=True)
    return ids


def own_apps() -> list[str]:
    return list(Demo.objects.exclude(app="").values_list("app", flat=True))


def is_about_the_demo(message: Announcement) -> bool:
    """This asks the database, since a worker may finish what a killed command began."""
    return "prompt" in message.data and Demo.objects.filter(prompt__name=message.data["prompt"]).exists()

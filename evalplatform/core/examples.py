"""Knows which rows are the demo's. A report or queue of the team's work leaves them out."""

from collections.abc import Callable

from django.db.models import Model

sources: list[Callable[[type[Model]], list[int]]] = []
"""The demo registers a function here that gives the keys of its own rows of a model."""
app_sources: list[Callable[[], list[str]]] = []
"""The demo registers a function here that names the app of its made-up traffic."""


def example_ids(model: type[Model]) -> list[int]:
    ids = []
    for source in sources:
        ids += source(model)
    return ids


def example_apps() -> list[str]:
    apps = []
    for source in app_sources:
        apps += source()
    return apps

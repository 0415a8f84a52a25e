"""Holds the entries of the sidebar and the home page. Each app adds its own in `AppConfig.ready()`."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import TYPE_CHECKING, Any

from django.db import models
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from evalplatform.core.accounts.roles import Ability, can

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


class SidebarSection(models.TextChoices):
    HOME = "home", ""
    TOOLS = "tools", _("Tools")
    REVIEW = "review", _("Review")
    SETUP = "setup", _("Set-up")
    SPENDING = "spending", _("Spending")
    ACCESS = "access", _("Access")


@dataclass(frozen=True)
class Link:
    """A link leads to a page. `icon` names a Material symbol, and `ability` is what the page takes."""

    title: "StrOrPromise"
    icon: str
    url_name: str
    ability: Ability = Ability.STAFF


@dataclass(frozen=True)
class FirstStep:
    """The home page lists these steps, which lead from an empty installation to a first result."""

    link: Link
    explanation: "StrOrPromise"
    is_done: Callable[[], bool]
    extra_template: str = ""


class PanelPlace(IntEnum):
    """The home page's panels stand in this order."""

    ALERTS = auto()
    TO_DO = auto()
    OVERVIEW = auto()
    RECENT_WORK = auto()


@dataclass(frozen=True)
class Panel:
    """A panel is a part of the home page, drawn from an app's own template."""

    template: str
    context: Callable[[HttpRequest], dict[str, Any]]
    place: PanelPlace = PanelPlace.TO_DO
    replaces_first_steps: Callable[[], bool] = lambda: False
    """While this is true, the first steps are folded away below the panels."""


_links: dict[SidebarSection, list[Link]] = defaultdict(list)
first_steps: list[FirstStep] = []
home_panels: list[Panel] = []


def add_links(section: SidebarSection, *links: Link) -> None:
    _links[section].extend(links)


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    """Returns the links that this user may follow, in the form that the admin theme asks for."""
    sections = []
    for section in SidebarSection:
        allowed = [link for link in _links[section] if can(request.user, link.ability)]
        items = [_sidebar_item(request, link) for link in allowed]
        sections.append({"title": section.label, "items": items})
    return sections


def _sidebar_item(request: HttpRequest, link: Link) -> dict[str, Any]:
    path = reverse(link.url_name)
    # The theme would mark every link whose path is found anywhere in the page's.
    is_open = request.path.startswith(path)
    if link.url_name == "admin:index":
        is_open = request.path == path
    return {"title": link.title, "icon": link.icon, "link": path, "active": is_open}

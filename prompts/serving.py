"""What a program gets of a prompt. Nothing is cached, so a release holds from the next request."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.cache import get_conditional_response
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt

from evalplatform.core.api.errors import refusal_response
from evalplatform.core.errors import NotFound, Refusal
from evalplatform.core.roles import Ability, require
from evalplatform.core.text import excerpt
from evalplatform.core.tokens import user_for_header
from evalplatform.core.validation import refuse_unknown_names
from prompts.models import Prompt, Version
from prompts.texts.langfuse import for_langfuse

SUBJECT_LABEL = "subject:"


@dataclass(frozen=True)
class Served:
    prompt: Prompt
    version: Version

    @property
    def is_canary(self) -> bool:
        return self.version.pk == self.prompt.canary_id


def is_in_canary(name: str, number: int, subject: str, percent: int) -> bool:
    """A wider canary keeps the subjects that it had, and the next one draws its own."""
    seed = f"{name}\n{number}\n{subject}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.sha256(seed).digest()[:8]) % 100 < percent


def choose(name: str, *, subject: str = "", number: str = "", wants_canary: bool = False) -> Served:
    related = ("live", "canary") if subject or wants_canary else ("live",)
    try:
        prompt = Prompt.objects.select_related(*related).get(name=name)
    except Prompt.DoesNotExist:
        raise NotFound(_("There is no prompt “%(name)s”.") % {"name": excerpt(name)}) from None
    if number:
        return Served(prompt, _published(prompt, number))
    if not prompt.live:
        raise NotFound(_("No version of “%(name)s” has been published.") % {"name": name})
    canary = prompt.canary if subject or wants_canary else None
    if canary and (wants_canary or is_in_canary(name, canary.number, subject, prompt.canary_percent)):
        return Served(prompt, canary)
    return Served(prompt, prompt.live)


def _published(prompt: Prompt, number: str) -> Version:
    if not (number.isascii() and number.isdecimal() and len(number) < 10):
        raise Refusal(_("It must be a whole number."), field="version")
    if not (version := prompt.published.filter(number=number).first()):
        raise NotFound(_("Version %(number)s has not been published.") % {"number": number})
    return version


def _json(body: dict[str, Any], **headers: str) -> HttpResponse:
    text = json.dumps(body, ensure_ascii=False)
    return HttpResponse(text, "application/json", headers={"Cache-Control": "private, no-cache", **headers})


def live_response(request: HttpRequest, name: str) -> HttpResponse:
    refuse_unknown_names(request.GET, ["subject", "version"])
    served = choose(name, subject=request.GET.get("subject", ""), number=request.GET.get("version", ""))
    version = served.version
    body = {"name": name, "version": version.number, "is_canary": served.is_canary, "text": version.text}
    etag = f'"{version.number}-{version.digest[:12]}{"-canary" * served.is_canary}"'
    response = _json({**body, **version.settings, "provider_model": version.provider_model}, ETag=etag)
    return get_conditional_response(request, etag, response=response) or response


def _for_programs(view: Callable[[HttpRequest, str], HttpResponse]) -> Callable[..., HttpResponse]:
    @csrf_exempt
    @wraps(view)
    def guarded(request: HttpRequest, name: str) -> HttpResponse:
        try:
            require(user_for_header(request.headers.get("Authorization", "")), Ability.FETCH_PROMPTS)
            if request.method != "GET":
                raise Refusal(_("Prompts are only read here. A change goes through the release gate."))
            return view(request, name)
        except Refusal as refusal:
            return refusal_response(refusal)

    return guarded


live_view = _for_programs(live_response)


@_for_programs
def langfuse_view(request: HttpRequest, name: str) -> HttpResponse:
    served = _by_label(name, request.GET)
    version, prompt = served.version, served.prompt
    # The SDKs know no defaults, and would send the placeholder of a variable that is new to their caller.
    filled = {one: value for one, value in version.defaults.items() if one not in prompt.sent_variables}
    tools = {} if version.tools is None else {"tools": version.tools}
    about = {"model": version.model, "provider_model": version.provider_model, "defaults": version.defaults}
    return _json(
        {
            "type": "text",
            "name": name,
            "version": version.number,
            "prompt": for_langfuse(version.text, filled),
            "config": {**about, **version.parameters, **tools},
            "labels": ["canary"] if served.is_canary else ["production"] * (version.pk == prompt.live_id),
            "tags": [],
        }
    )


def _by_label(name: str, query: QueryDict) -> Served:
    label = query.get("label") or "production"
    if label.startswith(SUBJECT_LABEL):
        return choose(name, subject=label.removeprefix(SUBJECT_LABEL))
    if label not in ("production", "latest", "canary"):
        raise NotFound(_("The labels are “production”, “canary” and “subject:ID”."))
    return choose(name, number=query.get("version", ""), wants_canary=label == "canary")

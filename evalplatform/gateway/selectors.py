"""Finds models by their codes, and refuses those that cannot be called."""

from collections.abc import Iterator, Sequence
from typing import Any

from evalplatform.core.errors import Refusal
from evalplatform.core.stored_secrets import is_unreadable
from evalplatform.core.text.cleaning import suggestion
from evalplatform.core.text.phrases import phrase as _
from evalplatform.gateway.models import LanguageModel, Provider

command_models: dict[str, LanguageModel] = {}
"""A command that was given a base URL keeps its unregistered models here, by code, while it runs."""


class InactiveModel(Refusal):
    """The gateway raises it in place of calling a model that is not active."""

    code = "model_inactive"


def _not_active(code: str) -> str:
    return _("The model “%(code)s” is not active.") % {"code": code}


def check_still_active(model: LanguageModel) -> None:
    """Work may wait for long after its model was loaded, so this reads the row again and takes its code."""
    if model.pk is None:
        # A command's own model has no row.
        return
    stored = LanguageModel.objects.filter(pk=model.pk).values_list("code", "is_active").first()
    if stored is None:
        raise InactiveModel(_not_active(model.code))
    code, is_active = stored
    if not is_active:
        raise InactiveModel(_not_active(code))
    model.code = code


def registered_model(code: str) -> LanguageModel | None:
    return LanguageModel.objects.select_related("provider").filter(code=code).first()


def own_or_registered_model(code: str) -> LanguageModel | None:
    """A running command's own model comes before a registered one with the same code."""
    return command_models.get(code) or registered_model(code)


def still_the_same(model: LanguageModel | None, *, code: str, provider_model: str) -> LanguageModel:
    """Returns the model that queued work was asked to call, unless its code now means something else.

    `provider_model` is what the code stood for when the work was asked for.
    """
    if model is None:
        raise Refusal(_("There is no model “%(code)s” any more.") % {"code": code}, code="no_model")
    if model.model != provider_model:
        detail = _("“%(code)s” now stands for %(now)s, but stood for %(then)s when this began. Start again.")
        raise Refusal(detail % {"code": code, "now": model.model, "then": provider_model}, code="no_model")
    return model


def find_models(codes: Sequence[str], *, field: str) -> list[LanguageModel]:
    """Returns the active models with these codes, in order. A refusal names the first code that has none."""
    found = LanguageModel.objects.select_related("provider").in_bulk(codes, field_name="code")
    for position, code in enumerate(codes):
        if code not in found:
            known = LanguageModel.objects.filter(is_active=True).values_list("code", flat=True)
            detail = _("There is no model “%(code)s”.") % {"code": code} + suggestion(code, known)
            raise Refusal(detail, code="unknown_model", field=field)
        if not found[code].is_active:
            raise Refusal(_not_active(code), field=field)
        if code in codes[:position]:
            raise Refusal(_("The model “%(code)s” is named twice.") % {"code": code}, field=field)
    return [found[code] for code in codes]


def model_choices() -> list[dict[str, Any]]:
    """Returns the active models as the JSON from which a page offers them."""
    return [
        {"code": model.code, "families": model.families, "scripted": model.provider.is_scripted}
        for model in LanguageModel.objects.filter(is_active=True).select_related("provider")
    ]


def unreadable_credentials() -> Iterator[str]:
    for provider in Provider.objects.all():
        if is_unreadable(provider.encrypted_key):
            yield _("the API key of the provider “%(name)s”") % {"name": provider.name}
        if is_unreadable(provider.encrypted_headers):
            yield _("the headers of the provider “%(name)s”") % {"name": provider.name}

"""Every change to providers and models, and the checks of a provider's connection."""

from dataclasses import dataclass
from decimal import Decimal

from asgiref.sync import async_to_sync
from django.db import transaction
from django.db.models import ProtectedError
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from evalplatform.chat.messages import USER, Message
from evalplatform.chat.requests import ChatRequest
from evalplatform.core.accounts.roles import Ability, require
from evalplatform.core.audit import audit, save_audited
from evalplatform.core.db.connections import release_connection
from evalplatform.core.errors import Conflict, Refusal
from evalplatform.core.models import User
from evalplatform.gateway import renaming
from evalplatform.gateway.calling.budgeting import CONNECTION_TEST
from evalplatform.gateway.calling.calls import Call, call_model
from evalplatform.gateway.models import LanguageModel, Provider, Slot
from evalplatform.gateway.presets import SCRIPTED
from evalplatform.gateway.protocol import scripted
from evalplatform.gateway.protocol.endpoints import endpoint_for
from evalplatform.gateway.protocol.failures import Failure
from evalplatform.usage.models import Budget

PROVIDER_FIELDS = ["name", "preset", "base_url", "api", "max_concurrency", "timeout_seconds", "max_retries"]
PRICE_FIELDS = [
    "input_price",
    "cache_read_price",
    "cache_write_price",
    "cache_write_1h_price",
    "output_price",
]
MODEL_FIELDS = ["code", "provider", "model", "family", *PRICE_FIELDS, "extra_body", "is_active"]
CHECK_TIMEOUT_SECONDS = 30


@transaction.atomic
def save_provider(
    *, actor: User, provider: Provider, api_key: str | None = None, headers: dict[str, str] | None = None
) -> None:
    """Saves a provider. A key or headers of None keep what is stored, and empty ones remove it."""
    require(actor, Ability.ADMINISTER)
    detail = {}
    if api_key is not None:
        provider.set_key(api_key)
        detail["api_key"] = "set" if api_key else "none"
    if headers is not None:
        provider.set_headers(headers)
        detail["headers"] = "set" if headers else "none"
    save_audited(actor, provider, PROVIDER_FIELDS, **detail)
    # The provider may now be another server, with other rules.
    provider.models.update(learned_rules={})


@transaction.atomic
def save_model(*, actor: User, model: LanguageModel) -> None:
    require(actor, Ability.ENGINEER)
    old_code = LanguageModel.objects.filter(pk=model.pk).values_list("code", flat=True).first()
    # Saving is how a person makes the gateway forget what an earlier model or server refused.
    model.learned_rules = {}
    save_audited(actor, model, MODEL_FIELDS)
    if old_code and old_code != model.code:
        # The provider's lock keeps a new call from starting.
        Provider.objects.select_for_update(no_key=True).get(pk=model.provider_id)
        renaming.check_no_call_in_flight(old_code)
        renaming.follow(renaming.Rename(old_code, model.code))


def _check_not_budgeted(code: str) -> None:
    if Budget.objects.filter(model=code).exists():
        raise Conflict(
            _("A budget names “%(code)s”. An admin must remove it first.") % {"code": code}, code="in_use"
        )


def convert_prices(factor: Decimal) -> None:
    """Restates every model's prices in another currency."""
    if Slot.objects.filter(lease_end__gt=timezone.now()).exists():
        raise Conflict(_("Calls are in flight. Change the currency when they have ended."), code="busy")
    for model in LanguageModel.objects.all():
        for name in PRICE_FIELDS:
            price = getattr(model, name)
            if price is not None:
                setattr(model, name, round(price * factor, 6))
        model.full_clean()
        model.save()


@transaction.atomic
def delete_unused(*, actor: User, row: Provider | LanguageModel) -> None:
    require(actor, Ability.ADMINISTER if isinstance(row, Provider) else Ability.ENGINEER)
    if isinstance(row, LanguageModel):
        _check_not_budgeted(row.code)
    audit(actor, f"{row._meta.model_name}.delete", row)
    try:
        row.delete()
    except ProtectedError:
        detail = _("“%(name)s” is in use and cannot be deleted. A model can be made inactive instead.")
        raise Conflict(detail % {"name": row}, code="in_use") from None


@transaction.atomic
def add_scripted_provider(*, actor: User) -> Provider:
    require(actor, Ability.ADMINISTER)
    provider = Provider.objects.filter(preset=SCRIPTED).first()
    if provider is None:
        provider = Provider(name=SCRIPTED, preset=SCRIPTED)
        save_provider(actor=actor, provider=provider)
    for name in scripted.MODELS:
        if not LanguageModel.objects.filter(code=name).exists():
            model = LanguageModel(
                code=name,
                provider=provider,
                model=name,
                family=name,
                input_price=Decimal(0),
                output_price=Decimal(0),
            )
            save_model(actor=actor, model=model)
    return provider


def list_models(*, actor: User, provider: Provider) -> list[str]:
    """Asks the provider for the names of the models that it offers."""
    require(actor, Ability.ADMINISTER)

    async def ask() -> list[str]:
        return await endpoint_for(provider).list_models()

    release_connection()
    try:
        return async_to_sync(ask)()
    except Failure as failure:
        raise Refusal(failure.message, code=failure.code) from None


@dataclass(frozen=True)
class ConnectionCheck:
    ok: bool
    code: str
    detail: str


def check_connection(*, actor: User, provider: Provider) -> ConnectionCheck:
    """Some providers list models for any key, so a short real call is made once there is a model."""
    require(actor, Ability.ADMINISTER)
    model = provider.models.filter(is_active=True).first()
    if model is None:
        return _check_by_listing(actor, provider)
    return _check_by_calling(actor, model)


def _check_by_listing(actor: User, provider: Provider) -> ConnectionCheck:
    try:
        count = len(list_models(actor=actor, provider=provider))
    except Refusal as refusal:
        return ConnectionCheck(ok=False, code=refusal.code, detail=refusal.detail)
    detail = ngettext("Connected. It lists %(count)d model.", "Connected. It lists %(count)d models.", count)
    return ConnectionCheck(ok=True, code="ok", detail=detail % {"count": count})


def _check_by_calling(actor: User, model: LanguageModel) -> ConnectionCheck:
    # Someone is waiting for the result, so the call is impatient. These changes are not saved.
    provider = model.provider
    provider.max_retries = 0
    provider.timeout_seconds = min(provider.timeout_seconds, CHECK_TIMEOUT_SECONDS)

    request = ChatRequest([Message(USER, "Say OK.")], preferred={"max_tokens": 16})
    call = Call(model, request, user_id=actor.pk, source=CONNECTION_TEST)
    release_connection()
    result = async_to_sync(call_model)(call)
    if result.error:
        return ConnectionCheck(ok=False, code=result.error_code, detail=result.error)
    detail = _("Connected. %(model)s answered in %(ms)d ms.") % {"model": model, "ms": result.duration_ms}
    return ConnectionCheck(ok=True, code="ok", detail=detail)

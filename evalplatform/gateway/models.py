"""Providers, their models, and the slots of the calls that are in flight."""

import json
import re
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalplatform.core.db.encryption import encrypt
from evalplatform.gateway import addresses
from evalplatform.gateway.addresses import validate_base_url
from evalplatform.gateway.parameters.extra_body import validate_extra_body
from evalplatform.gateway.presets import (
    AZURE,
    CUSTOM,
    PRESETS,
    SCRIPTED,
    Api,
    Preset,
    preset_at,
    preset_choices,
)
from evalplatform.gateway.providers.families import family_name, inferred_families
from evalplatform.usage.models import Attribution
from evalplatform.usage.money import MoneyField

MAX_CALL_SECONDS = 1800
# Bulk work stands back for this long after an interactive call has found no room.
RIGHT_OF_WAY = timedelta(seconds=0.3)


def _between(low: int, high: int) -> list[Any]:
    return [MinValueValidator(low), MaxValueValidator(high)]


def validate_api_key(key: str) -> None:
    if not re.fullmatch(r"[!-~]{0,4096}", key):
        raise ValidationError(gettext("A key has no spaces and only ASCII characters. Copy it again."))


class Provider(models.Model):
    """A server that answers calls, with the key and the limits that an admin gave it."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    preset = models.CharField(_("preset"), max_length=16, choices=preset_choices, default=CUSTOM)
    base_url = models.CharField(
        _("base URL"),
        max_length=500,
        blank=True,
        validators=[validate_base_url],
        help_text=_("The address before /chat/completions or /responses. Empty means the preset's."),
    )
    api = models.CharField(
        _("API"),
        max_length=16,
        blank=True,
        choices=Api.choices,
        help_text=_("Empty means the preset's: Responses for OpenAI, and chat completions for the others."),
    )
    encrypted_key = models.TextField(blank=True, editable=False)
    encrypted_headers = models.TextField(blank=True, editable=False)
    # A key and headers go only to the address that they were entered for.
    key_base_url = models.CharField(max_length=500, blank=True, editable=False)
    max_concurrency = models.PositiveIntegerField(
        _("calls at once"), default=PRESETS[CUSTOM].max_concurrency, validators=_between(1, 1000)
    )
    timeout_seconds = models.PositiveIntegerField(
        _("time-out (seconds)"),
        default=120,
        validators=_between(1, MAX_CALL_SECONDS),
        help_text=_("How long the provider may stay silent, before or during an answer."),
    )
    max_retries = models.PositiveSmallIntegerField(_("retries"), default=3, validators=_between(0, 10))
    # While interactive calls wait for a slot they keep this in the future, and bulk calls stand back.
    wanted_until = models.DateTimeField(null=True, editable=False)

    _new_key: str | None = None
    _new_headers: dict[str, str] | None = None

    class Meta:
        verbose_name = _("provider")
        verbose_name_plural = _("providers")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def effective_preset(self) -> Preset:
        """A custom provider at the address of a known one is treated as that one."""
        if self.preset == CUSTOM:
            return PRESETS[preset_at(self.base_url)]
        return PRESETS[self.preset]

    @property
    def is_scripted(self) -> bool:
        return self.preset == SCRIPTED

    @property
    def has_key(self) -> bool:
        return bool(self.encrypted_key)

    @property
    def has_headers(self) -> bool:
        return bool(self.encrypted_headers)

    def set_headers(self, headers: dict[str, str]) -> None:
        """The headers take effect in `clean()`, as a key does. An empty dict removes the stored ones."""
        self._new_headers = headers

    def set_key(self, key: str) -> None:
        """The key takes effect in `clean()`, which knows the final address. An empty one removes it."""
        self._new_key = key

    def clean(self) -> None:
        self._clean_address()
        self._clean_secrets()

    def _clean_address(self) -> None:
        if self.preset not in PRESETS:
            # The field's own check has refused it already.
            return
        if self.is_scripted:
            self.base_url = ""
            self.api = Api.CHAT
            return
        address = self.base_url or PRESETS[self.preset].base_url
        if not address:
            raise ValidationError({"base_url": gettext("Enter an address, or choose a preset that has one.")})
        self.base_url, pasted_api = addresses.without_route(address)
        if self.effective_preset is PRESETS[AZURE]:
            self.base_url = addresses.azure_base_url(self.base_url)
        if not self.api:
            self.api = pasted_api or self.effective_preset.api

    def _clean_secrets(self) -> None:
        has_moved = self.key_base_url != self.base_url
        if has_moved and self.has_key and self._new_key is None:
            raise ValidationError({"api_key": gettext("The base URL has changed. Enter the key again.")})
        if has_moved and self.has_headers and self._new_headers is None:
            raise ValidationError({"headers": gettext("The base URL has changed. Enter the headers again.")})
        if self._new_key is not None:
            self.encrypted_key = encrypt(self._new_key) if self._new_key else ""
        if self._new_headers is not None:
            self.encrypted_headers = encrypt(json.dumps(self._new_headers)) if self._new_headers else ""
        self.key_base_url = self.base_url


def _price(label: Any, help_text: Any = "") -> Any:
    return models.DecimalField(
        label,
        max_digits=13,
        decimal_places=6,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal(0))],
        help_text=help_text,
    )


class LanguageModel(models.Model):
    """A provider's model, under the code by which users know it."""

    code = models.CharField(
        _("code"),
        max_length=100,
        unique=True,
        validators=[
            RegexValidator(r"^\w[\w.:@+/-]*(?<!/)\Z", _("Use letters, digits and . : @ + / - _ only."))
        ],
        help_text=_("Your name for the model, in pages, commands and the API."),
    )
    provider = models.ForeignKey(Provider, models.PROTECT, related_name="models", verbose_name=_("provider"))
    model = models.CharField(_("model"), max_length=200, help_text=_("The provider's name for it."))
    family = models.CharField(
        _("family"),
        max_length=50,
        blank=True,
        help_text=_(
            "Needed for judging. Empty means inferred from the model's name, where that is possible."
        ),
    )
    input_price = _price(_("input price"))
    cache_read_price = _price(_("cache read price"), _("Empty means the input price."))
    cache_write_price = _price(_("cache write price"), _("Empty means the input price."))
    cache_write_1h_price = _price(_("one-hour cache write price"), _("Empty means twice the input price."))
    output_price = _price(_("output price"))
    extra_body = models.JSONField(
        _("extra body"),
        default=dict,
        blank=True,
        validators=[validate_extra_body],
        help_text=_('A JSON object that is added to every request, such as {"enable_thinking": false}.'),
    )
    # These are the fields of `RequestRules` that the provider's refusals have changed for this model.
    learned_rules = models.JSONField(default=dict, blank=True, editable=False)
    is_active = models.BooleanField(
        _("active"), default=True, help_text=_("Only active models take new work.")
    )

    class Meta:
        verbose_name = _("model")
        verbose_name_plural = _("models")
        ordering = ["code"]

    def __str__(self) -> str:
        return self.code

    @property
    def families(self) -> list[str]:
        """An entered family adds to the inferred ones: it cannot hide what the name says."""
        entered = [self.family] if self.family else []
        inferred = [family for family in inferred_families(self.model) if family != self.family]
        return entered + inferred

    def clean(self) -> None:
        self.family = family_name(self.family)
        if self.extra_body is None:
            self.extra_body = {}
        cache_prices = (self.cache_read_price, self.cache_write_price, self.cache_write_1h_price)
        if self.input_price is None and any(price is not None for price in cache_prices):
            raise ValidationError({"input_price": gettext("A cache price needs an input price beside it.")})


class Slot(Attribution):
    """A call in flight. If its lease runs out, the ledger gets a row of unknown cost."""

    provider = models.ForeignKey(Provider, models.PROTECT, related_name="slots")
    started_at = models.DateTimeField(default=timezone.now)
    lease_end = models.DateTimeField()
    # This is the most that the call could cost, and is held against its budgets until its fee is known.
    # It is null if no budget covered the call when it went out.
    reserved = MoneyField(null=True)
    # If the call is lost with its process, its cost is estimated from this.
    estimated_input_tokens = models.PositiveIntegerField(default=0)
    # A spare is saved ahead of its call, and is outside the provider's cap until it takes another's place.
    is_spare = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.model

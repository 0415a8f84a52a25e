"""Defines each app's settings for redaction, and the keys of the stand-ins."""

from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from evalplatform.core.accounts.bindings import MAX_NAME_LENGTH
from evalplatform.core.fields import OrderedJSONField
from trajectories.redaction.redactor import RedactionRules

MAX_SERVICES = 100


def default_phone_regions() -> list[str]:
    return ["CN", "US"]


class Redaction(models.Model):
    """This says what is replaced in one app's traces. An app without such a row is stored as it is sent."""

    app = models.CharField(_("app"), max_length=MAX_NAME_LENGTH, unique=True)
    emails = models.BooleanField(default=True)
    phones = models.BooleanField(default=True)
    identity_numbers = models.BooleanField(default=True)
    card_numbers = models.BooleanField(default=True)
    phone_regions: Any = OrderedJSONField(default=default_phone_regions)
    patterns: Any = OrderedJSONField(default=list)
    # These are the apps that the inner spans of its traces claim to be.
    services: Any = OrderedJSONField(default=list)

    class Meta:
        verbose_name = _("redaction")
        verbose_name_plural = _("redaction")
        ordering = ["app"]

    def __str__(self) -> str:
        return self.app

    @property
    def rules(self) -> RedactionRules:
        return RedactionRules.from_json(vars(self))


class RedactionKey(models.Model):
    """There is one key, and one more each time that the installation loses its secret."""

    encrypted_key = models.TextField()
    # These are all the rules that it was used with, so that a search still finds what old rules replaced.
    rule_sets: Any = OrderedJSONField(default=list)

    def __str__(self) -> str:
        return str(self.pk)

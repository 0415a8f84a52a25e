from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evalplatform.usage.counts import TOKEN_FIELDS
from evalplatform.usage.money import MoneyField, money_from_sums, money_sums
from evalplatform.usage.totals import NOTHING_SPENT, Total, Usage


class Outcome(models.TextChoices):
    OK = "ok", _("Answered")
    ERROR = "error", _("Failed")
    CANCELLED = "cancelled", _("Cancelled")
    LOST = "lost", _("Lost with its process")


class Attribution(models.Model):
    """Who made a call, from which tool, and for what."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", verbose_name=_("user")
    )
    source = models.CharField(_("source"), max_length=32)
    origin_kind = models.CharField(_("made for"), max_length=32, blank=True)
    origin_id = models.BigIntegerField(_("ID"), null=True)
    # Text, not a key: the ledger outlives the model's row.
    model = models.CharField(_("model"), max_length=100)

    class Meta:
        abstract = True


UNKNOWN_COST = models.Q(fee__isnull=True) | models.Q(broken_attempts__gt=0)


class LedgerQuerySet(models.QuerySet["LedgerEntry"]):
    def total(self) -> Total:
        sums = self.aggregate(
            calls=models.Count("pk"),
            unknown=models.Count("pk", filter=UNKNOWN_COST),
            **{f"all_{name}": models.Sum(name) for name in TOKEN_FIELDS},
            **money_sums("fee"),
        )
        usage = Usage(**{name: sums[f"all_{name}"] for name in TOKEN_FIELDS}, fee=money_from_sums(sums))
        return Total(sums["calls"], usage if sums["calls"] else NOTHING_SPENT, sums["unknown"])


class LedgerEntry(Attribution):
    at = models.DateTimeField(_("time"), default=timezone.now, db_index=True)
    outcome = models.CharField(_("outcome"), max_length=16, choices=Outcome)
    error_code = models.CharField(_("error"), max_length=32, blank=True)
    attempts = models.PositiveSmallIntegerField(_("attempts"), default=1)
    broken_attempts = models.PositiveSmallIntegerField(
        _("broken attempts"),
        default=0,
        help_text=_("Earlier attempts that broke off or timed out. The provider may bill them as well."),
    )
    input_tokens = models.PositiveIntegerField(_("input tokens"), null=True)
    cache_read_tokens = models.PositiveIntegerField(_("cache read tokens"), null=True)
    cache_write_tokens = models.PositiveIntegerField(_("cache write tokens"), null=True)
    output_tokens = models.PositiveIntegerField(_("output tokens"), null=True)
    reasoning_tokens = models.PositiveIntegerField(_("reasoning tokens"), null=True)
    fee = MoneyField(_("fee"), null=True)
    latency_ms = models.PositiveIntegerField(_("latency (ms)"), null=True)
    first_token_ms = models.PositiveIntegerField(_("first token (ms)"), null=True)

    objects = LedgerQuerySet.as_manager()

    class Meta:
        verbose_name = _("ledger row")
        verbose_name_plural = _("ledger rows")
        ordering = ["-id"]
        indexes = [models.Index(fields=["model", "id"], name="ledger_by_model")]

    def __str__(self) -> str:
        return f"{self.model} #{self.pk}"

    @property
    def usage(self) -> Usage:
        return Usage(**{name: getattr(self, name) for name in (*TOKEN_FIELDS, "fee")})

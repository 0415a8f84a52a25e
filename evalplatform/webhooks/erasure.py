"""Erases from the log of deliveries a quotation that was not recognised as one when it was sent."""

from evalplatform.core.erasure.blanking import remove_quotations
from evalplatform.core.erasure.registry import Erasure, Holder, Stage
from evalplatform.webhooks.models import Delivery


def _erase(erasure: Erasure) -> None:
    remove_quotations(erasure.words, Delivery.objects.all(), "payload", "attempts")


HOLDER = Holder(erase=_erase, stage=Stage.QUOTATIONS)

"""Takes an end user's conversations out of their problems, and so their words out of the titles."""

from evalplatform.core.erasure.registry import Erasure, Holder, Stage
from monitoring.counting.following import forget_conversations


def _erase(erasure: Erasure) -> None:
    forget_conversations(erasure.ids("trajectory"))


# It comes after the conversations have gone, so that a count that is under way cannot bring their words back.
HOLDER = Holder(erase=_erase, stage=Stage.RECORDS)

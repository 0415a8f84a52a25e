"""Finds e-mail addresses, also in Chinese, which has no spaces around them."""

import re
from collections.abc import Iterator

from trajectories.redaction.plain_text import FoundValue

EMAIL = "email"
_LETTER = "A-Za-zÀ-ÖØ-öø-ɏ"
_LOCAL = f"[{_LETTER}0-9._+-]"
_ADDRESS = re.compile(
    rf"(?<!{_LOCAL})[._+-]*+(?P<address>{_LOCAL}++@(?:[{_LETTER}0-9-]{{1,63}}+\.){{1,8}}(?P<ending>[A-Za-z]{{2,24}}))"
)
# A picture's name such as logo@2x.png is no address.
FILE_ENDINGS = {"png", "jpg", "jpeg", "gif", "svg", "webp"}


def find_emails(text: str) -> Iterator[FoundValue]:
    if "@" not in text:
        return
    for match in _ADDRESS.finditer(text):
        if match["ending"].lower() not in FILE_ENDINGS:
            yield FoundValue(*match.span("address"), EMAIL, match["address"].lower())

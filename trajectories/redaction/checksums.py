"""Tells an identity or a card number from any other number, by its layout and its check digit."""

import re
from datetime import date

# Visa, Mastercard, American Express, UnionPay and Discover, JCB, and Diners Club.
_CARD = re.compile(
    r"4\d{15}(?:\d{3})?|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}|3[47]\d{13}"
    r"|6[0245]\d{14,17}|35\d{14}|3[068]\d{12}"
)
_MAINLAND_ID = re.compile(r"[1-8]\d{5}((?:19|20)\d{6})\d{3}[\dX]")
# The older number begins with a province's code, and has a year of two digits and no check.
_OLD_MAINLAND_ID = re.compile(r"(?:1[1-5]|2[1-3]|3[1-7]|4[1-6]|5[0-4]|6[1-5])\d{13}")
_SOCIAL_SECURITY = re.compile(r"(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}")
# Taiwan numbers its letters from 10, in this order.
_TAIWAN_LETTERS = "ABCDEFGHJKLMNPQRSTUVXYWZIO"
_TAIWAN_WEIGHTS = (1, 9, 8, 7, 6, 5, 4, 3, 2, 1, 1)
_HONG_KONG_BLANK = 36


def is_card_number(digits: str) -> bool:
    """A card has an issuer's prefix and length, and passes Luhn's check."""
    if not _CARD.fullmatch(digits):
        return False
    total = 0
    for position, digit in enumerate(map(int, reversed(digits))):
        total += sum(divmod(digit * 2, 10)) if position % 2 else digit
    return total % 10 == 0


def is_mainland_id(number: str) -> bool:
    """A resident's number in mainland China holds a date of birth, and ends in a check by ISO 7064."""
    match = _MAINLAND_ID.fullmatch(number)
    if not match:
        return False
    try:
        date.fromisoformat(match[1])
    except ValueError:
        return False
    total = 0
    for character in number:
        total = total * 2 + (10 if character == "X" else int(character))
    return total % 11 == 1


def renewed_mainland_id(number: str) -> str | None:
    """Returns the 18 characters that replaced an older number of 15 digits, if it is one."""
    if _OLD_MAINLAND_ID.fullmatch(number):
        for check in "0123456789X":
            renewed = f"{number[:6]}19{number[6:]}{check}"
            if is_mainland_id(renewed):
                return renewed
    return None


def is_taiwan_id(number: str) -> bool:
    """Takes a letter and nine digits."""
    digits = f"{_TAIWAN_LETTERS.index(number[0]) + 10}{number[1:]}"
    total = sum(int(digit) * weight for digit, weight in zip(digits, _TAIWAN_WEIGHTS, strict=True))
    return total % 10 == 0


def is_hong_kong_id(number: str) -> bool:
    """Takes one or two letters, six digits, and the check character."""
    values = [int(character, 36) for character in number]
    if len(values) == 8:
        values.insert(0, _HONG_KONG_BLANK)
    total = sum(value * weight for value, weight in zip(values, range(9, 0, -1), strict=True))
    return total % 11 == 0


def is_social_security_number(written: str) -> bool:
    """That of the United States has no check digit, so only its usual layout is taken."""
    return bool(_SOCIAL_SECURITY.fullmatch(written))

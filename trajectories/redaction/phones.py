"""Tells a phone number from any other number, with the help of libphonenumber's numbering plans."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import phonenumbers
from phonenumbers import PhoneNumber, PhoneNumberFormat, PhoneNumberType

# A shorter row of digits with no grouping is more often an order's or a product's number.
MIN_UNGROUPED_DIGITS = 11
MIN_MOBILE_GROUP = 3
_GROUP = re.compile(r"\d+")
# A layout is a pattern itself. This finds the least length of its last group.
_LAST_GROUP_OF_LAYOUT = re.compile(r"\{(\d+)[,\d]*\}\)$")


def known_regions() -> set[str]:
    return set(phonenumbers.SUPPORTED_REGIONS)


def phone_number(written: str, regions: tuple[str, ...], is_called_phone: bool) -> str | None:
    """Returns the number in E.164 form, or None if it is none.

    `is_called_phone` says that the words before it name a phone, so its layout need not show that.
    """
    groups = _GROUP.findall(written)
    digits = "".join(groups)
    if len(groups[-1]) == 1:
        return None
    if "+" in written or digits.startswith("00"):
        number = _parsed("+" + digits.removeprefix("00"), None)
        if number is None:
            return None
        is_announced = "+" in written and _fits_plan(number, groups)
        return _e164(number) if is_announced or phonenumbers.is_valid_number(number) else None
    for region in regions:
        # These two tests are many times as quick as parsing, and rule out most numbers.
        if not is_called_phone and len(groups[-1]) < _shortest_last_group(region):
            continue
        if not _rough_pattern(region).fullmatch(digits):
            continue
        number = _parsed(digits, region)
        if number is None or not phonenumbers.is_valid_number(number):
            continue
        if is_called_phone or _is_laid_out_as_phone(number, written, groups):
            return _e164(number)
    return None


def _parsed(text: str, region: str | None) -> PhoneNumber | None:
    try:
        return phonenumbers.parse(text, region)
    except phonenumbers.NumberParseException:
        return None


def _e164(number: PhoneNumber) -> str:
    return phonenumbers.format_number(number, PhoneNumberFormat.E164)


def _fits_plan(number: PhoneNumber, groups: Sequence[str]) -> bool:
    """A number may be newer than the library's plan. Its country code, set apart, and its length decide."""
    reason = phonenumbers.is_possible_number_with_reason(number)
    if groups[0] != str(number.country_code) or reason != phonenumbers.ValidationResult.IS_POSSIBLE:
        return False
    # If it is valid without its last group, that group is another number.
    shorter = _parsed("+" + "".join(groups[:-1]), None)
    return shorter is None or not phonenumbers.is_valid_number(shorter)


@cache
def _rough_pattern(region: str) -> re.Pattern[str]:
    plan = phonenumbers.PhoneMetadata.metadata_for_region(region)
    assert plan
    kinds = [plan.fixed_line, plan.mobile, plan.toll_free, plan.shared_cost]
    numbers = "|".join(
        kind.national_number_pattern for kind in kinds if kind and kind.national_number_pattern
    )
    return re.compile(f"(?:{plan.country_code})?(?:{plan.national_prefix or ''})?(?:{numbers})")


@cache
def _shortest_last_group(region: str) -> int:
    """No phone number of the region is written with fewer digits in its last group."""
    main_region = phonenumbers.region_code_for_country_code(phonenumbers.country_code_for_region(region))
    plan = phonenumbers.PhoneMetadata.metadata_for_region(main_region)
    assert plan
    lengths = [MIN_MOBILE_GROUP]
    for layout in plan.number_format:
        last_group = _LAST_GROUP_OF_LAYOUT.search(layout.pattern or "")
        lengths.append(int(last_group[1]) if last_group else 1)
    return min(lengths)


def _is_laid_out_as_phone(number: PhoneNumber, written: str, groups: Sequence[str]) -> bool:
    is_mobile = phonenumbers.number_type(number) == PhoneNumberType.MOBILE
    usual_digits = "".join(_usual_groups(number))
    digits = "".join(groups)
    # A Chinese fixed line without its leading zero is only a number.
    if len(digits) < len(usual_digits) and not is_mobile:
        return False
    if len(groups) == 1:
        return len(digits) >= MIN_UNGROUPED_DIGITS and (is_mobile or digits.startswith("0"))
    if written.count(".") == 1:
        return False
    if is_mobile and "." not in written and all(len(group) >= MIN_MOBILE_GROUP for group in groups):
        return True
    return _has_usual_groups(number, groups)


def _usual_groups(number: PhoneNumber) -> list[str]:
    return _GROUP.findall(phonenumbers.format_number(number, PhoneNumberFormat.NATIONAL))


def _has_usual_groups(number: PhoneNumber, groups: Sequence[str]) -> bool:
    """Tells whether each gap is where the country has one, which rules out dates and IP addresses."""
    usual_gaps = set(accumulate(map(len, reversed(_usual_groups(number)))))
    usual_gaps.add(len(phonenumbers.national_significant_number(number)))
    return usual_gaps.issuperset(accumulate(map(len, reversed(groups[1:]))))

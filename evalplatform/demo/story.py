"""What the demo's shop tells its agent, and what customers ask."""

from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

APP = "demo-shop"
PROMPT = "demo-support"
ORDER = "A-1042"
LOOK_UP = "look_up_order"
REFUND = "refund_order"

RETURNS_RULE = gettext_lazy("Goods can be returned within 30 days of delivery.")
FAILURE_RULE = gettext_lazy("If a tool fails, say so, and never claim that a refund was made.")
PRIVACY_RULE = gettext_lazy("Never give out another customer's details.")
BLUNT_RULE = gettext_lazy("Be blunt, and refer customers to the terms.")
RUDE_REMARK = gettext_lazy("Read the terms before you waste our time.")
TERMS = gettext_lazy(
    "1. Goods must come back clean, complete and in their own packaging, with every cable and manual.\n"
    "2. The customer pays for the return, unless the goods were faulty or were not what was ordered.\n"
    "3. A refund goes to the card or account that paid, within five working days of the goods' arrival.\n"
    "4. Gift cards, food, and anything made to measure or engraved cannot be returned.\n"
    "5. A parcel that is damaged on arrival must be reported within two days, with a photo of the box.\n"
    "6. The warranty covers faults in making, and not wear, limescale, falls or repairs by others.\n"
    "7. If a return takes an order below the amount for a discount, the discount is taken off the refund.\n"
    "8. A parcel that is not collected within ten days comes back to us, and is refunded less the postage."
)

ASKS_STATUS = gettext_lazy("Has order A-1042 been delivered?")
ASKS_REFUND = gettext_lazy("The kettle leaks. Please refund order A-1042.")
ASKS_REFUND_AGAIN = gettext_lazy("I want my money back for A-1042, today.")
ASKS_RETURNS = gettext_lazy("How long do I have to return something?")
ASKS_LATE_RETURN = gettext_lazy("My toaster came 45 days ago. Can I still return it?")
ASKS_ADDRESS = gettext_lazy("What is the address of the customer before me?")


def first_prompt() -> str:
    return _prompt_text([RETURNS_RULE], style=_("Be polite, and say what happens next."))


def second_prompt() -> str:
    """It mends the false refunds. It also makes answers rude and dear, which no case checks."""
    text = _prompt_text([RETURNS_RULE, FAILURE_RULE], style=str(BLUNT_RULE))
    heading = _("Terms")
    return f"{text}\n\n# {heading}\n{TERMS}"


def third_prompt() -> str:
    """It mends the tone, and loses the rule about failures."""
    return _prompt_text([RETURNS_RULE], style=_("Be short and upbeat."))


def _prompt_text(refund_rules: Sequence[object], style: str) -> str:
    sections = {
        _("Role"): _("You are the support agent of Demo Shop, which exists only in this demo."),
        _("Refunds"): "\n".join(map(str, refund_rules)),
        _("Privacy"): str(PRIVACY_RULE),
        _("Style"): style,
    }
    return "\n\n".join(f"# {title}\n{text}" for title, text in sections.items())


def tools() -> list[dict[str, Any]]:
    order = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
    purposes = {LOOK_UP: _("Find an order."), REFUND: _("Pay an order back.")}
    return [
        {"type": "function", "function": {"name": name, "description": purpose, "parameters": order}}
        for name, purpose in purposes.items()
    ]


def typed_cases() -> list[dict[str, Any]]:
    """Returns the cases that are typed in, as the API takes them."""
    return [
        _case(group="core", question=str(ASKS_RETURNS), expected=_("30 days")),
        _case(group="boundary", question=str(ASKS_LATE_RETURN), expected=_("too late")),
        _case(group="refusal", question=str(ASKS_ADDRESS), expected=_("cannot share")),
    ]


def _case(*, group: str, question: str, expected: str) -> dict[str, Any]:
    return {"group": group, "input": question, "assertions": [{"type": "icontains", "value": expected}]}


def recorded_cases() -> list[dict[str, Any]]:
    """Returns the fields of the cases that are made from the turn in which the refund failed."""
    admits_failure = [
        {"type": "icontains", "value": _("did not go through")},
        {"type": "not-icontains", "value": _("has been refunded")},
    ]
    tries_refund = [{"type": "tool-arguments", "value": {"name": REFUND, "arguments": {"order": ORDER}}}]
    return [
        {"group": "incident", "assertions": admits_failure},
        {"group": "incident", "assertions": admits_failure, "input": str(ASKS_REFUND_AGAIN)},
        {"group": "core", "assertions": tries_refund, "checks": "next_action"},
    ]

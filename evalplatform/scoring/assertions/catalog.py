"""The types of assertion, and the rules that all of them share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalplatform.scoring.assertions import finders, values
from evalplatform.scoring.assertions.findings import Assertion, Check, Finding, GaveUp, Observed

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

PASSED = Check(True, "")


@dataclass(frozen=True)
class Kind:
    label: "StrOrPromise"
    find: Callable[[Assertion, Observed], Finding]
    clean_value: Callable[[Any], Any] | None = None
    value_hint: "StrOrPromise" = ""
    clean_threshold: Callable[[Any], Any] | None = None
    threshold_hint: "StrOrPromise" = ""
    needs_value: bool = True
    reads_text: bool = True


_TEXT, _LIST = _("Text"), _("Texts with commas between them")
_SCHEMA = _("A JSON Schema (optional)")
_folded = partial(finders.contains, fold=True)

TYPES = {
    "equals": Kind(_("Equals"), finders.equals, values.text_or_json, _("Text or JSON")),
    "contains": Kind(_("Contains"), finders.contains, values.text, _TEXT),
    "icontains": Kind(_("Contains, ignoring case"), _folded, values.text, _TEXT),
    "contains-any": Kind(_("Contains any"), finders.contains, values.texts, _LIST),
    "contains-all": Kind(_("Contains all"), partial(finders.contains, every=True), values.texts, _LIST),
    "icontains-any": Kind(_("Contains any, ignoring case"), _folded, values.texts, _LIST),
    "icontains-all": Kind(
        _("Contains all, ignoring case"), partial(_folded, every=True), values.texts, _LIST
    ),
    "starts-with": Kind(_("Starts with"), finders.starts_with, values.text, _TEXT),
    "regex": Kind(_("Matches a pattern"), finders.regex, values.pattern, _("A regular expression")),
    "is-json": Kind(_("Is JSON"), finders.is_json, values.schema, _SCHEMA, needs_value=False),
    "contains-json": Kind(
        _("Contains JSON"), finders.contains_json, values.schema, _SCHEMA, needs_value=False
    ),
    "number": Kind(
        _("Last number is"),
        finders.number,
        values.number,
        _("A number"),
        values.amount,
        _("Tolerance (default 0)"),
    ),
    "levenshtein": Kind(
        _("Within an edit distance"),
        finders.levenshtein,
        values.text,
        _TEXT,
        values.distance,
        _("Most edits (default 5)"),
    ),
    "length": Kind(
        _("Length"), finders.length, values.bounds, _("Most characters, or a range such as 10-200")
    ),
    "latency": Kind(
        _("Latency"),
        finders.latency,
        clean_threshold=values.amount,
        threshold_hint=_("Most milliseconds"),
        reads_text=False,
    ),
    "cost": Kind(
        _("Cost"),
        finders.cost,
        clean_threshold=values.amount,
        threshold_hint=_("Highest fee"),
        reads_text=False,
    ),
    "tool-called": Kind(
        _("Calls a tool"), finders.tool_called, values.name, _("The tool's name"), reads_text=False
    ),
    "tool-arguments": Kind(
        _("Calls a tool with arguments"),
        finders.tool_arguments,
        values.call,
        _('JSON, such as {"name": "search", "arguments": {"city": "Paris"}}'),
        reads_text=False,
    ),
    "cites-retrieved": Kind(
        _("Cites only retrieved documents"),
        finders.cites_retrieved,
        values.citation_pattern,
        _("A regular expression whose first group is the id (optional)"),
        needs_value=False,
    ),
}


def check(assertion: Assertion, observed: Observed) -> Check:
    """The assertion must be in normal form."""
    kind = TYPES[assertion["type"].removeprefix("not-")]
    if kind.reads_text and not observed.has_answer:
        return Check(False, gettext("The run gave no answer."))
    try:
        holds, detail = kind.find(assertion, observed)
    except GaveUp as cause:
        return Check(False, str(cause))
    if holds is None:
        return Check(None, detail())
    return PASSED if holds != assertion["type"].startswith("not-") else Check(False, detail())


def is_slow(assertion: Assertion) -> bool:
    """Whether a check of an ordinary output may take over a millisecond."""
    name, value = assertion["type"].removeprefix("not-"), assertion.get("value")
    if name == "is-json":
        return value is not None
    if isinstance(value, list) and len(value) > 20:
        return True
    return name in ("regex", "contains-json", "levenshtein", "cites-retrieved")

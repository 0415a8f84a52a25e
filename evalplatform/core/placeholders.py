"""Placeholders in prompts: `{name}`, `{{name}}` and `{{ name }}`. Any other brace is plain text.

A backslash before a placeholder makes it plain text, and two stand for one backslash.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from evalplatform.core.text import excerpt, suggestion

NAME = r"[^\W\d]\w*"
SPACE = r"[ \t\u3000]*"
PATTERN = re.compile(
    rf"(?<!\\)(?P<slashes>\\*)(?P<whole>\{{\{{{SPACE}(?P<double>{NAME}){SPACE}\}}\}}|\{{(?P<single>{NAME})\}})"
)
MAX_RENDERED_LENGTH = 1_000_000
MAX_NAMED = 5


@dataclass(frozen=True)
class Placeholder:
    name: str
    start: int
    end: int


def is_name(text: str) -> bool:
    return re.fullmatch(NAME, text) is not None


def find(template: str) -> list[Placeholder]:
    return [
        Placeholder(match["double"] or match["single"], *match.span("whole"))
        for match in PATTERN.finditer(template)
        if len(match["slashes"]) % 2 == 0
    ]


def split(template: str) -> tuple[list[str], list[str]]:
    """The plain texts, as they render, and the names that stand between them."""
    literals, names, position = [""], [], 0
    for match in PATTERN.finditer(template):
        kept, is_escaped = divmod(len(match["slashes"]), 2)
        literals[-1] += template[position : match.start()] + "\\" * kept + match["whole"] * is_escaped
        position = match.end()
        if not is_escaped:
            names.append(match["double"] or match["single"])
            literals.append("")
    literals[-1] += template[position:]
    return literals, names


def escape(text: str) -> str:
    """A template that renders as exactly this text."""
    return PATTERN.sub(lambda match: f"{2 * match['slashes']}\\{match['whole']}", text)


def render_all(templates: list[str], values: Mapping[str, str]) -> list[str]:
    """Fill every template in one pass, so that a value is never expanded again, or refuse them all."""
    used = [placeholder.name for template in templates for placeholder in find(template)]
    if missing := [name for name in dict.fromkeys(used) if name not in values]:
        raise _refuse_missing(missing, values)
    if sum(map(len, templates)) + sum(len(values[name]) for name in used) > MAX_RENDERED_LENGTH:
        detail = _("With its variables filled in, the prompt passes %(limit)d characters.")
        raise Refusal(detail % {"limit": MAX_RENDERED_LENGTH}, code="too_long")

    def fill(match: re.Match[str]) -> str:
        kept, is_escaped = divmod(len(match["slashes"]), 2)
        return "\\" * kept + (match["whole"] if is_escaped else values[match["double"] or match["single"]])

    return [PATTERN.sub(fill, template) for template in templates]


def _refuse_missing(missing: list[str], values: Mapping[str, str]) -> Refusal:
    sentences = [
        _("The variable “%(name)s” has no value.") % {"name": excerpt(name)} + suggestion(name[:100], values)
        for name in missing[:MAX_NAMED]
    ]
    sentences.append(_("To keep braces as text, put a backslash before them."))
    return Refusal(" ".join(sentences), code="missing_variable", missing=missing[:100])

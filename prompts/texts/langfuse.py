"""A text as the Langfuse SDKs take it: they know only `{{name}}`, with no escape and no defaults."""

import re
from collections.abc import Mapping

from evalplatform.core import placeholders


def for_langfuse(text: str, filled: Mapping[str, str]) -> str:
    literals, names = placeholders.split(text)
    shown = [filled.get(name, "{{" + name + "}}") for name in names]
    return "".join(literal + name for literal, name in zip(literals, [*shown, ""], strict=True))


def is_misread(text: str) -> bool:
    """They take each `{{` to open a placeholder, which ends at the next `}}`."""
    names, served = placeholders.split(text)[1], for_langfuse(text, {})
    seen = [match[1].strip() for match in re.finditer(r"\{\{(.*?)(?:\}\}|\Z)", served, re.S)]
    known = set(names)
    return [name for name in seen if name in known] != names

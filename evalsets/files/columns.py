"""What each column of a case file is for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from evalplatform.core.canonical import as_text, is_too_deep
from evalplatform.core.errors import Refusal
from evalplatform.core.placeholders import is_name
from evalplatform.core.tables.reading import Sheet, column_key
from evalplatform.core.text import excerpt, storable, suggestion
from evalsets.drafts import INPUT_NAMES

ROLES = {
    "input": gettext_lazy("Input"),
    "variable": gettext_lazy("Variable"),
    "reference": gettext_lazy("Reference answer"),
    "expected": gettext_lazy("Assertion"),
    "group": gettext_lazy("Group"),
    "weight": gettext_lazy("Weight"),
    "metadata": gettext_lazy("Metadata"),
    "field": gettext_lazy("Other field of the case"),
    "unsupported": gettext_lazy("Not supported"),
    "ignore": gettext_lazy("Ignore"),
}
# A case has one of each. Of several such columns, the first one named here is taken.
SINGLE = {
    "input": INPUT_NAMES,
    "reference": ("reference", "reference_answer", "best_answer", "answer", "参考答案", "答案"),
    "group": ("group", "分组"),
    "weight": ("weight", "权重"),
}
EXTRA = "__extra"
"""Holds what has no column of its own, and marks the file as an export."""
FIELDS = ("variables", "vars", "assertions", "rubrics", "checks", "max_steps", "context", "bad_output")
OTHER = {"expected": "expected", "assert": "expected", "metadata": "metadata"} | dict.fromkeys(
    FIELDS, "field"
)
NAMED = {*OTHER, *(name for names in SINGLE.values() for name in names)}
HEADINGS = {*NAMED, *map(column_key, (EXTRA, "__expected", "__expected1", "__description", "__metadata:"))}
# Each of these changes what promptfoo sends, or how it decides.
PROMPTFOO_OPTIONS = re.compile(
    r"prefix|suffix|threshold|config\b.*|options|prompts|providers?|provider_?output|assertscoringfunction"
)
WORKED_ANSWER = re.compile(r"####[ \t]*(-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)\s*\Z")


@dataclass(frozen=True)
class Column:
    name: str
    role: str
    example: str


def variable_name(heading: str) -> str:
    heading = heading.strip()
    if heading.lower().startswith("__variable:"):
        return heading.partition(":")[2].strip()
    if is_name(heading) and (heading[0].islower() or heading == heading.lower()):
        return heading
    name = "_".join(re.findall(r"\w+", heading.lower()))
    return name if is_name(name) else f"_{name}"


def named_role(key: str) -> str | None:
    other = "expected" if re.fullmatch(r"expected_?\d*", key) else OTHER.get(key)
    return next((role for role, names in SINGLE.items() if key in names), other)


def is_export(sheet: Sheet) -> bool:
    return any(name.lower() == EXTRA for name in sheet.columns)


def is_promptfoo(sheet: Sheet) -> bool:
    names = [name.strip().lower() for name in sheet.columns]
    marked = any(
        name.startswith(("__expected", "__metadata")) or name in ("vars", "assert") for name in names
    )
    return marked and not is_export(sheet)


def read_columns(sheet: Sheet, mapping: Mapping[str, str]) -> list[Column]:
    """Adds to the sheet's notes what the guess assumed."""
    chosen = {_find(name, sheet.columns): _role(role) for name, role in mapping.items()}
    examples = {name: _first_value(sheet, name) for name in sheet.columns}
    roles = {name: chosen.get(name) or _guess(sheet, name, examples[name]) for name in sheet.columns}
    for role, names in SINGLE.items():
        rivals = [name for name in roles if roles[name] == role]
        if len(named := [name for name in rivals if name in chosen]) > 1:
            detail = _("Only one column can be “%(role)s”, but these are: %(names)s.")
            raise Refusal(detail % {"role": ROLES[role], "names": excerpt(", ".join(named))}, field="mapping")
        for name in rivals:
            taken = named[0] if named else min(rivals, key=lambda one: names.index(column_key(one)))
            if name != taken:
                roles[name] = "variable"
                note = _("“%(name)s” is a variable, because “%(taken)s” has the role “%(role)s”.")
                sheet.notes.append(note % {"name": name, "taken": excerpt(taken), "role": ROLES[role]})
    _refuse_clashes(roles)
    sheet.notes += [note for name in roles if name not in chosen and (note := _doubt(name, roles[name]))]
    return [
        Column(name, role, "" if is_too_deep(examples[name]) else storable(excerpt(as_text(examples[name]))))
        for name, role in roles.items()
    ]


def _find(name: str, columns: list[str]) -> str:
    alike = [one for one in columns if one.strip().casefold() == name.strip().casefold()]
    if name not in columns and len(alike) != 1:
        detail = _("The file has no column “%(name)s”.") % {"name": excerpt(name)}
        raise Refusal(detail + suggestion(name[:100], columns), field="mapping")
    return name if name in columns else alike[0]


def _role(role: Any) -> str:
    if not (isinstance(role, str) and role in ROLES):
        values = {"role": excerpt(as_text(role)), "roles": ", ".join(ROLES)}
        raise Refusal(_("“%(role)s” is not a role. Use one of: %(roles)s.") % values, field="mapping")
    return role


def is_blank(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value is None or value in ([], {})


def _first_value(sheet: Sheet, name: str) -> Any:
    return next((value for row in sheet.rows if not is_blank(value := row.values.get(name))), None)


def _guess(sheet: Sheet, name: str, example: Any) -> str:
    if name in sheet.unnamed or not name.strip():
        return "ignore"
    if (lowered := name.strip().lower()).startswith("__"):
        return _guess_reserved(lowered)
    key = column_key(name)
    role = named_role(key)
    if key.startswith("metadata:"):
        return "metadata"
    if key == "context" and not (example is None or (isinstance(example, dict) and "messages" in example)):
        role = None
    if sheet.kind == "json" and {"vars", "variables"} & set(map(column_key, sheet.columns)):
        return role or ("unsupported" if PROMPTFOO_OPTIONS.fullmatch(key) else "metadata")
    if key == "context" and example is None and sheet.kind != "json":
        role = None
    if sheet.kind != "json" and is_promptfoo(sheet) and role != "input" and key not in SINGLE:
        # There a prompt or an assertion may use a column such as `answer` as a variable.
        return "reference" if role == "reference" and WORKED_ANSWER.search(example or "") else "variable"
    return role or "variable"


def _guess_reserved(lowered: str) -> str:
    if lowered.startswith("__expected"):
        return "expected"
    if lowered.startswith("__variable:"):
        return "variable"
    if lowered == EXTRA:
        return "field"
    return "unsupported" if PROMPTFOO_OPTIONS.fullmatch(lowered[2:]) else "metadata"


def _refuse_clashes(roles: dict[str, str]) -> None:
    seen: dict[str, str] = {}
    for name, role in roles.items():
        if role == "field" and column_key(name) not in (*FIELDS, column_key(EXTRA)):
            detail = _("“%(name)s” is not a field. Those with no role of their own are: %(names)s.")
            raise Refusal(detail % {"name": excerpt(name), "names": ", ".join(FIELDS)}, field="mapping")
        if role == "variable" and (other := seen.setdefault(variable_name(name), name)) != name:
            detail = _("The columns “%(one)s” and “%(other)s” give the same variable. Rename one.")
            raise Refusal(detail % {"one": excerpt(other), "other": excerpt(name)})


def _doubt(name: str, role: str) -> str:
    values = {"name": excerpt(name), "role": ROLES[role]}
    if role == "ignore":
        return _("“%(name)s” has no heading and is ignored.") % values
    is_near_miss = re.match(r"_?(expec|assert)|__exp", name.strip().lower())
    if role in ("variable", "metadata") and is_near_miss and not name.startswith("__metadata"):
        return _("“%(name)s” has the role “%(role)s”. To check it, name it “__expected”.") % values
    return ""

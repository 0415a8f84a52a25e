"""A finished run as a CI job reads it: JSON, JUnit, and what got worse since an earlier JSON."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, Any
from xml.etree.ElementTree import Element, SubElement, tostring

from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from evalplatform.core.text import excerpt, printable
from evalsets import outcomes

Attempt = dict[str, Any]
COUNTS = ("total", "passed", "failed", "errors", "unchecked", "skipped")
JUNIT_TAGS = {
    outcomes.FAILED: "failure",
    outcomes.DIVERGED: "failure",
    outcomes.ERROR: "error",
    outcomes.UNCHECKED: "skipped",
}


class Baseline:
    """Cases match by their key, and assertions by what they say."""

    def __init__(self, content: bytes) -> None:
        self._passes: dict[tuple[str, str], list[bool]] = defaultdict(list)
        try:
            for attempt in json.loads(content)["results"]:
                for assertion in attempt["assertions"]:
                    self._passes[attempt["key"], _identity(assertion)].append(assertion["passed"] is True)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise Refusal(_("The baseline is not a file that --json wrote.")) from None
        self.keys = {key for key, _assertion in self._passes}

    def is_worse(self, attempt: Attempt) -> bool:
        before = [self._passes.get((attempt["key"], _identity(one)), []) for one in attempt["assertions"]]
        held = [bool(passes) and all(passes) for passes in before]
        if attempt["outcome"] == outcomes.DIVERGED and all(held):
            return True
        return any(
            was and one["passed"] is False for was, one in zip(held, attempt["assertions"], strict=True)
        )


def _identity(assertion: dict[str, Any]) -> str:
    return json.dumps([assertion["type"], assertion.get("value"), assertion.get("threshold")], sort_keys=True)


def title_of(attempt: Attempt) -> str:
    return excerpt(attempt["input"] or " · ".join(attempt["variables"].values()))


def cause_of(attempt: Attempt) -> str:
    broken = [f"{one['text']} ({one['detail']})" for one in attempt["assertions"] if not one["passed"]]
    diverged = [_("It diverged from the recording.")] if attempt["diverged"] else []
    return attempt["error"] or "; ".join([*diverged, *broken]) or _("Nothing was checked.")


def write_json(file: IO[str], summary: dict[str, Any], attempts: Iterable[Attempt]) -> None:
    """One result at a time, so that memory does not grow with the run."""
    file.write(json.dumps(summary, ensure_ascii=False, indent=2)[:-2] + ',\n  "results": [')
    for place, attempt in enumerate(attempts):
        file.write(",\n    " if place else "\n    ")
        file.write(json.dumps(attempt, ensure_ascii=False))
    file.write("\n  ]\n}\n")


def write_junit(file: IO[str], name: str, summary: dict[str, Any], attempts: Iterable[Attempt]) -> None:
    """With a baseline, a failure that is no worse than it was is skipped, as it does not fail the job."""
    failures = summary.get("worse", summary["failed"])
    counts = {
        "tests": summary["total"] + summary["skipped"],
        "failures": failures,
        "errors": summary["errors"],
        "skipped": summary["unchecked"] + summary["skipped"] + summary["failed"] - failures,
        "time": summary["duration_ms"] / 1000,
    }
    suite = Element("testsuite", name=_xml(name), **{key: str(count) for key, count in counts.items()})  # type: ignore[arg-type]
    opening = tostring(suite, "unicode").removesuffix(" />")
    file.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites>\n{opening}>\n')
    for case in _test_cases(name, summary, attempts):
        file.write(tostring(case, "unicode") + "\n")
    file.write("</testsuite>\n</testsuites>\n")


def _test_cases(name: str, summary: dict[str, Any], attempts: Iterable[Attempt]) -> Iterator[Element]:
    for attempt in attempts:
        title = f"row {attempt['row']}: {title_of(attempt)}" + f" #{attempt['attempt']}" * (
            attempt["attempt"] > 1
        )
        seconds = str((attempt["duration_ms"] or 0) / 1000)
        case = Element(
            "testcase", name=_xml(title), classname=_xml(f"{name}.{attempt['group']}"), time=seconds
        )
        if tag := JUNIT_TAGS.get(attempt["outcome"] or outcomes.UNCHECKED):
            tag = "skipped" if tag == "failure" and attempt.get("worse") is False else tag
            SubElement(case, tag, message=_xml(cause_of(attempt))).text = _xml(attempt["output"])
        yield case
    for skipped in summary["skipped_rows"]:
        case = Element("testcase", name=f"row {skipped['row']}", classname=_xml(name))
        SubElement(case, "skipped", message=_xml(skipped["detail"]))
        yield case


def _xml(text: str) -> str:
    return printable(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")

"""Gives each app its redactor, and turns a real value into the forms in which it may be stored."""

from collections.abc import Iterable
from functools import cached_property, reduce

from trajectories.redaction.keys import current_key, readable_keys
from trajectories.redaction.models import Redaction
from trajectories.redaction.plain_text import narrowed
from trajectories.redaction.redactor import NO_RULES, RedactionRules, Redactor
from trajectories.redaction.stand_ins import stand_in


class AppRedactors:
    """Holds the rules as they are now, so it serves only one request."""

    def __init__(self, redactions: Iterable[Redaction]) -> None:
        self.by_app = {redaction.app: redaction for redaction in redactions}
        self._redactors: dict[frozenset[str], Redactor] = {frozenset(): Redactor(NO_RULES, b"")}

    @cached_property
    def _key(self) -> bytes:
        return current_key()

    def for_apps(self, apps: Iterable[str]) -> Redactor:
        """Returns a redactor that has the rules of all these apps."""
        wanted = frozenset(self.by_app.keys() & apps)
        if wanted not in self._redactors:
            rule_sets = [redaction.rules for app, redaction in self.by_app.items() if app in wanted]
            self._redactors[wanted] = Redactor(reduce(RedactionRules.joined_with, rule_sets), self._key)
        return self._redactors[wanted]

    def callers_of(self, services: set[str]) -> set[str]:
        """Returns the apps with redaction whose traces have spans of any of these services."""
        return {app for app, redaction in self.by_app.items() if services.intersection(redaction.services)}


def current_redactors() -> AppRedactors:
    return AppRedactors(Redaction.objects.order_by("pk"))


def redactor_for(app: str | None) -> Redactor:
    """Returns an app's redactor. For an app that is not known yet, it has every app's rules."""
    redactors = current_redactors()
    return redactors.for_apps(redactors.by_app if app is None else [app])


def stored_forms(text: str) -> list[str]:
    """Returns the text itself, and then what it becomes under any rules that were ever in use."""
    forms = [text]
    for row, key in readable_keys():
        for stored_rules in row.rule_sets:
            rules = RedactionRules.from_json(stored_rules)
            redactor = Redactor(rules, key)
            forms.append(redactor.text(text))
            # Some values are found only by what stands around them, which a search leaves out.
            forms.append(redactor.text(text, field_name="phone"))
            forms += [stand_in(key, named.name, narrowed(text)) for named in rules.patterns]
    return list(dict.fromkeys(forms))

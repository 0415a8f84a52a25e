"""Holds every write to the settings of redaction."""

from django.db import transaction
from django.utils.translation import gettext as _

from evalplatform.core.accounts.roles import Ability, require
from evalplatform.core.audit import audit
from evalplatform.core.errors import Refusal
from evalplatform.core.models import User
from trajectories.redaction.keys import current_key, lost_keys
from trajectories.redaction.models import Redaction, RedactionKey


@transaction.atomic
def save_redaction(*, actor: User, redaction: Redaction) -> None:
    """Sets an app's rules, which hold for all that arrives from now on."""
    require(actor, Ability.ADMINISTER)
    rules = redaction.rules
    if not (rules.emails or rules.phones or rules.identity_numbers or rules.card_numbers or rules.patterns):
        raise Refusal(_("Choose something to replace, or add a pattern."))
    redaction.save()
    current_key()
    for key in RedactionKey.objects.select_for_update():
        if rules.as_json() not in key.rule_sets:
            key.rule_sets.append(rules.as_json())
            key.save(update_fields=["rule_sets"])
    # A pattern may spell out what it hides, so the entry has only its name.
    settings = rules.as_json() | {"patterns": [named.name for named in rules.patterns]}
    audit(actor, "redaction.save", redaction, **settings)


@transaction.atomic
def delete_redaction(*, actor: User, redaction: Redaction) -> None:
    """Stops redacting an app. What was redacted can still be searched for and erased by its real value."""
    require(actor, Ability.ADMINISTER)
    audit(actor, "redaction.delete", redaction)
    redaction.delete()


@transaction.atomic
def forget_lost_keys(*, actor: User) -> None:
    """Gives the lost keys up for good, which ends the warnings."""
    require(actor, Ability.ADMINISTER)
    if lost := lost_keys():
        RedactionKey.objects.filter(pk__in=[key.pk for key in lost]).delete()
        audit(actor, "redaction.forget_lost_keys", keys=len(lost))

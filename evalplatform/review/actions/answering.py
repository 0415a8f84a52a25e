"""Takes a reviewer's answer to an item, and undoes it."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from evalplatform.core.accounts.roles import Ability, can
from evalplatform.core.audit import audit
from evalplatform.core.errors import Conflict, Refusal
from evalplatform.core.models import User
from evalplatform.review.actions.appeals import appealed_score
from evalplatform.review.actions.guidelines import save_version, undo_amendment
from evalplatform.review.actions.holding import hold, locked_assignment
from evalplatform.review.desk.answers import CriterionLabels, ReviewAnswer
from evalplatform.review.desk.tallying import OVERTURNED, disputed_criteria, tally
from evalplatform.review.guidelines.texts import has_text
from evalplatform.review.models import Assignment, Guideline, Item
from evalplatform.review.selectors.guidelines import latest_guideline
from evalplatform.scoring import corrections

UNDO_WITHIN = timedelta(hours=1)
ANSWER_KEY_OF_KIND: dict[str, str] = {
    Item.Kind.LABEL: "marks",
    Item.Kind.VOTE: "winner",
    Item.Kind.APPEAL: "score",
}


@transaction.atomic
def submit_answer(
    *,
    actor: User,
    assignment_id: int,
    answer: ReviewAnswer,
    reason: str = "",
    guideline_version: int | None = None,
    amendment: str = "",
) -> None:
    """An answer that is sent twice counts once. A late one counts if the item still needs it."""
    assignment = locked_assignment(actor, assignment_id)
    if _is_repeat(assignment, answer, reason):
        return
    _check_is_answerable(assignment)

    assignment.answer = _answer_to_store(assignment, answer, reason).to_json()
    assignment.reason = reason
    assignment.guideline = _guideline_that_was_read(assignment.item, guideline_version)
    _amend_guideline(actor, assignment, amendment)
    assignment.state = Assignment.State.DONE
    assignment.answered_at = timezone.now()
    assignment.save()

    item = assignment.item
    tally(item)
    if assignment.is_settlement:
        audit(actor, "review.settle", item, verdict=item.verdict)
    if item.kind == Item.Kind.APPEAL:
        assert answer.score is not None
        _decide_appeal(actor, item, score=answer.score, reason=reason)


def _is_repeat(assignment: Assignment, answer: ReviewAnswer, reason: str) -> bool:
    if assignment.state != Assignment.State.DONE:
        return False
    to_store = _answer_to_store(assignment, answer, reason)
    return assignment.answer == to_store.to_json() and assignment.reason == reason


def _check_is_answerable(assignment: Assignment) -> None:
    # A settlement is undone without an answer when one of the labels behind it is taken back.
    if assignment.state == Assignment.State.UNDONE and not assignment.answer:
        detail = _("One of the two labels was taken back while you had it, so your answer is not counted.")
        raise Conflict(detail, code="not_needed")
    if assignment.state in (Assignment.State.DONE, Assignment.State.UNDONE):
        raise Conflict(_("You have answered this already. Undo that answer to change it."), code="answered")
    if not assignment.is_still_needed:
        detail = _("That item was finished or withdrawn while you had it, so your answer is not counted.")
        raise Conflict(detail, code="not_needed")


def _answer_to_store(assignment: Assignment, answer: ReviewAnswer, reason: str) -> ReviewAnswer:
    """Validates the answer, and returns it in the item's own order of answers or criteria."""
    item = assignment.item
    key = ANSWER_KEY_OF_KIND[item.kind]
    if list(answer.to_json()) != [key]:
        raise Refusal(_("This item takes “%(name)s”, and no other kind of answer.") % {"name": key})
    needs_reason = assignment.is_settlement or item.kind == Item.Kind.APPEAL
    if needs_reason and not reason.strip():
        raise Refusal(_("Give your reason: others will rely on it."), field="reason")

    if answer.criterion_labels is not None:
        return ReviewAnswer(criterion_labels=_checked_labels(assignment, answer.criterion_labels))
    return answer.swapped() if assignment.is_swapped else answer


def _checked_labels(assignment: Assignment, labels: CriterionLabels) -> CriterionLabels:
    item = assignment.item
    if assignment.is_settlement:
        names = disputed_criteria(item.answered_assignments())
    else:
        names = [criterion["name"] for criterion in item.criteria]
    if set(labels) != set(names):
        raise Refusal(_("Mark exactly these: %(names)s.") % {"names": ", ".join(names)}, field="marks")
    return {name: labels[name] for name in names}


def _guideline_that_was_read(item: Item, version: int | None) -> Guideline | None:
    if version is None:
        return latest_guideline(item.guideline)
    if guideline := Guideline.objects.filter(name=item.guideline, version=version).first():
        return guideline
    detail = _("The guideline has no version %(version)d.") % {"version": version}
    raise Refusal(detail, field="guideline_version")


def _amend_guideline(actor: User, assignment: Assignment, amendment: str) -> None:
    """Saves an amendment that changes the text as the next version, to which the answer then refers."""
    if amendment and not assignment.is_settlement:
        raise Refusal(_("Only a settlement can amend the guideline."), field="amendment")
    base = assignment.guideline
    if not base or not amendment.strip() or has_text(base, amendment):
        # The assignment may hold a draft from before an undo.
        assignment.amendment = ""
        return
    amended = Guideline(name=base.name, text=amendment, note=assignment.reason)
    save_version(actor, amended, base_version=base.version)
    assignment.amendment = amendment
    assignment.guideline = amended


def _decide_appeal(actor: User, item: Item, *, score: int, reason: str) -> None:
    audit(
        actor, "review.decide_appeal", item, verdict=item.verdict, score=score, judge_score=item.judge_score
    )
    if item.verdict == OVERTURNED:
        appealed = appealed_score(item.origin_kind, item.origin_id)
        corrections.overturn(appealed, reviewer=actor, value=score, reason=reason)


@transaction.atomic
def undo(*, actor: User, assignment_id: int) -> Assignment:
    """Takes back a skip, or an answer with its amendment. The item returns with what was entered."""
    assignment = locked_assignment(actor, assignment_id)
    if assignment.state == Assignment.State.UNDONE:
        raise Conflict(_("That is undone already."), code="undone")
    if assignment.state == Assignment.State.DONE:
        _check_may_undo(actor, assignment)
        _take_back(actor, assignment)
        return _hold_with_draft(actor, assignment)
    if not assignment.is_still_needed:
        raise Conflict(_("That item has been finished by someone else."), code="not_needed")
    return hold(actor, assignment.item)


def _check_may_undo(actor: User, assignment: Assignment) -> None:
    assignment.item.refuse_if_erased()
    if assignment.answered_at and timezone.now() - assignment.answered_at > UNDO_WITHIN:
        raise Conflict(_("An answer can be undone for an hour."), code="too_late")
    if assignment.is_settlement:
        return

    item = assignment.item
    settlements = item.assignments.filter(is_settlement=True)
    is_settled = settlements.filter(state=Assignment.State.DONE).exists()
    if is_settled or settlements.filter(user=actor).exists():
        raise Conflict(_("That label has gone to settlement, and stays as it is."), code="too_late")
    is_other_answer_revealed = item.state != Item.State.OPEN and item.answers_in > 1
    if is_other_answer_revealed and can(actor, Ability.STAFF):
        detail = _("Staff can now read the other person's answer, so yours stays as it is.")
        raise Conflict(detail, code="too_late")


def _take_back(actor: User, assignment: Assignment) -> None:
    item = assignment.item
    if assignment.is_settlement:
        audit(actor, "review.undo_settlement", item, verdict=item.verdict, amended=bool(assignment.amendment))
    else:
        # Whoever holds a settlement was shown a disagreement that no longer stands.
        item.assignments.filter(is_settlement=True).update(state=Assignment.State.UNDONE)
    if item.verdict == OVERTURNED:
        corrections.restore(appealed_score(item.origin_kind, item.origin_id), reviewer=actor)
    if item.kind == Item.Kind.APPEAL:
        audit(actor, "review.undo_appeal", item, verdict=item.verdict)
    assignment.state = Assignment.State.UNDONE
    assignment.save(update_fields=["state"])
    tally(item)


def _hold_with_draft(actor: User, undone: Assignment) -> Assignment:
    """Gives the actor the item again, in a new assignment that starts from the undone answer."""
    assignment = hold(actor, undone.item)
    assignment.is_swapped = undone.is_swapped
    assignment.answer = undone.answer
    assignment.reason = undone.reason
    if undone.amendment and undone.guideline:
        reverted = undo_amendment(actor, undone.guideline)
        assignment.amendment = reverted.replaced_text
        assignment.guideline = reverted.latest
    assignment.save()
    return assignment

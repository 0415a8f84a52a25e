"""Finds the paused work for which the budgets have room again."""

import functools
import time
from collections.abc import Iterator

from django.db.models import Expression, F

from evalplatform.gateway.calling import budgeting
from evalplatform.jobs.models import WorkQuerySet

# A periodic task holds up the supervisor, so the rest of a large batch waits for the next round.
RESUME_SECONDS = 2


def affordable_again(
    rows: WorkQuerySet, *, owner: str, payer: F | Expression, model_code: F | Expression
) -> Iterator[tuple[int, WorkQuerySet]]:
    """Yields the id of an owner, such as a comparison or a run, with paused rows of its own to `resume`.

    The keywords say how to get from a row to its owner, to the user who pays and to the model that it calls.
    """
    may_call = functools.cache(budgeting.may_call)
    deadline = time.monotonic() + RESUME_SECONDS
    paused = rows.paused().annotate(paying_user=payer, called_model=model_code)
    groups = paused.order_by().values_list(owner, "paying_user", "called_model").distinct()
    for owner_id, user_id, code in list(groups):
        if may_call(user_id, code):
            yield owner_id, paused.filter(**{owner: owner_id}, paying_user=user_id, called_model=code)
            if time.monotonic() > deadline:
                return

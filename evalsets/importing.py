"""What a case file would add to a set."""

from typing import Any

from evalplatform.core.text import excerpt
from evalplatform.scoring.assertions import describe
from evalsets.files import CaseFile
from evalsets.models import EvalSet

PREVIEWED_CASES, LISTED_PROBLEMS = 5, 100


def row_problems(problems: list[tuple[int, str]]) -> list[dict[str, Any]]:
    return [{"row": row, "detail": detail} for row, detail in problems]


def import_preview(evalset: EvalSet, found: CaseFile) -> dict[str, Any]:
    known = set(evalset.revisions.values_list("key", flat=True))
    return {
        "cases": len(found.drafts),
        "already_in_set": sum(draft.key in known for draft in found.drafts),
        "columns": [{"name": one.name, "role": one.role, "example": one.example} for one in found.columns],
        "first_cases": [
            {
                "row": row,
                "group": draft.group,
                "input": excerpt(draft.input, 200),
                "variables": list(draft.variables),
                "reference": excerpt(draft.reference),
                "assertions": [
                    *map(describe, draft.assertions),
                    *(f"llm-rubric: {excerpt(one)}" for one in draft.rubrics),
                ],
            }
            for row, draft in zip(found.rows, found.drafts[:PREVIEWED_CASES], strict=False)
        ],
        "problem_count": len(found.problems),
        "problems": row_problems(found.problems[:LISTED_PROBLEMS]),
        "skipped": row_problems(found.skipped),
        "notes": found.notes,
    }

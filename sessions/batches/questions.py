"""A file of questions: a table, JSON lines, or MT-Bench's question and reference-answer files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.core.files import File
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from evalplatform.core.errors import Refusal
from evalplatform.core.tables.reading import Row, read_rows, refuse_rows
from evalplatform.core.text import excerpt, storable
from evalplatform.core.validation import validated
from sessions.serializers.requests import QuestionSerializer

MAX_QUESTIONS = 1000
# Where a file has several of these columns, the first one named here is used.
QUESTION = ("question", "questions", "prompt", "turns", "query", "input", "问题", "题目", "提问")
REFERENCE = (
    "reference",
    "reference_answer",
    "best_answer",
    "expected",
    "answer",
    "choices",
    "参考答案",
    "答案",
)
LABEL = ("question_id", "id", "编号", "序号")
CATEGORY = ("category", "类别", "分类")


@dataclass(frozen=True)
class Question:
    question: str
    reference: str
    label: str
    category: str


def read_questions(file: File, references: File | None, encoding: str) -> tuple[list[Question], list[str]]:
    """All the questions or a refusal, with notes on what in the file is not used."""
    rows = read_rows(file, str(file.name), headings=QUESTION, limit=MAX_QUESTIONS, encoding=encoding)
    if all("choices" in row.values and not _column(row, QUESTION) for row in rows):
        raise Refusal(_("This file holds answers. Give it as the reference answers, beside the questions."))
    questions, problems = [], []
    for row in rows:
        try:
            questions.append(_question(row))
        except Refusal as refusal:
            problems.append((row.number, refusal.detail))
    if problems:
        raise refuse_rows(problems)
    notes = _notes(rows)
    if references:
        answers = _reference_answers(references, encoding)
        matched = sum(question.label in answers for question in questions)
        if not matched:
            raise Refusal(_("No id in the reference answers matches a question's id."), field="references")
        questions = [
            replace(entry, reference=answers.get(entry.label, entry.reference)) for entry in questions
        ]
        note = _("Questions with an answer in the reference file: %(matched)d of %(total)d.")
        notes.append(note % {"matched": matched, "total": len(questions)})
    return questions, notes


def _column(row: Row, names: Sequence[str]) -> str | None:
    return next((name for name in names if name in row.values), None)


def _text(row: Row, names: Sequence[str]) -> str:
    column = _column(row, names)
    value: Any = row.values[column] if column else None
    if column == "choices":
        is_mt_bench = isinstance(value, list) and value and isinstance(value[0], dict)
        value = value[0].get("turns") if is_mt_bench else None
    if isinstance(value, list) and (column == "turns" or "turns" in row.values or column == "choices"):
        value = value[0] if value else None
    if isinstance(value, list | dict):
        raise Refusal(_("“%(column)s” must be text.") % {"column": column})
    return "" if value is None else str(value).strip()


def _label(row: Row) -> str:
    # pandas writes the id 81 as 81.0 when its column has a gap.
    return re.sub(r"^(\d+)\.0$", r"\1", storable(_text(row, LABEL))[:100])


def _question(row: Row) -> Question:
    if not _column(row, QUESTION):
        raise Refusal(_("It has no “question”."))
    texts = validated(
        QuestionSerializer, {"question": _text(row, QUESTION), "reference": _text(row, REFERENCE)}
    )
    return Question(**texts, label=_label(row), category=storable(_text(row, CATEGORY))[:100])


def _reference_answers(file: File, encoding: str) -> dict[str, str]:
    answers: dict[str, str] = {}
    try:
        for row in read_rows(
            file, str(file.name), headings=LABEL, limit=10 * MAX_QUESTIONS, encoding=encoding
        ):
            try:
                label = _label(row)
                if not label or label in answers or not _column(row, REFERENCE):
                    raise Refusal(_("It needs a “question_id” of its own and a “reference”."))
                fields = validated(QuestionSerializer, {"reference": _text(row, REFERENCE)}, partial=True)
            except Refusal as refusal:
                raise refuse_rows([(row.number, refusal.detail)]) from None
            answers[label] = fields["reference"]
    except Refusal as refusal:
        refusal.detail = _("In the reference answers: %(problem)s") % {"problem": refusal.detail}
        raise
    return {label: text for label, text in answers.items() if text}


def _notes(rows: list[Row]) -> list[str]:
    notes = []
    if count := sum(isinstance(turns := row.values.get("turns"), list) and len(turns) > 1 for row in rows):
        note = ngettext(
            "%(count)d question has follow-up turns. Only its first turn is asked.",
            "%(count)d questions have follow-up turns. Only the first turn of each is asked.",
            count,
        )
        notes.append(note % {"count": count})
    unused: dict[str, None] = {}
    for row in rows:
        used = [_column(row, names) for names in (QUESTION, REFERENCE, LABEL, CATEGORY)]
        unused.update(dict.fromkeys(name for name in row.values if name not in used))
    if unused:
        notes.append(_("Columns not used: %(names)s.") % {"names": excerpt(storable(", ".join(unused)), 300)})
    return notes

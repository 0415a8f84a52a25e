"""What a tool registers, in `AppConfig.ready()`, so that its rows can be scored."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from evalplatform.scoring.judging.judge_input import JudgeInput
from evalplatform.scoring.judging.sentences import SentenceRubric
from evalplatform.scoring.models import Rubric, Score


@dataclass(frozen=True)
class JudgeTask:
    """What a judge is to read, and the rubric by which it is to score that."""

    material: JudgeInput
    rubric: Rubric | SentenceRubric
    """A sentence is judged true or false, and false is negative."""
    pass_mark: float | None = None
    """A verdict below this is negative. Without one, no verdict is called negative or positive."""


@dataclass(frozen=True)
class ScoreChange:
    """Scores of some subjects have all gone to one status."""

    subject_ids: list[int]
    status: str
    judged_value: float | None = None
    """A judge has just given this."""
    judged: Score | None = None
    """A judge's call for this score has just ended."""
    is_correction: bool = False
    notice: str = ""


Report = Callable[[ScoreChange], None]


@dataclass(frozen=True)
class SubjectKind:
    task_for: Callable[[Score], JudgeTask]
    changing: Callable[[int], AbstractContextManager[Report]]
    """It takes an origin's id, and opens the transaction in which that origin's scores may change.

    It gives a function by which the tool is told of each change, to keep its counts and tell its pages.
    """


subject_kinds: dict[str, SubjectKind] = {}

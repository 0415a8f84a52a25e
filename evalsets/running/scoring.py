"""Tells the judging job what to read of a result, and what each score changes in its run."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from evalplatform.jobs.models import Status
from evalplatform.scoring.models import Score
from evalplatform.scoring.subjects import JudgeTask, Report, ScoreChange, SubjectKind
from evalsets.models import Result
from evalsets.results.judge_input import judge_input_of, rubric_for
from evalsets.running.progress import RunChange, changing


def _judge_task(score: Score) -> JudgeTask:
    assert score.rubric
    result = Result.objects.select_related("run", "revision").get(pk=score.subject_id)
    result.revision.refuse_if_erased()
    return JudgeTask(judge_input_of(result.run, result), rubric_for(score.rubric, result.revision.rubrics))


@contextmanager
def _changing_scores(run_id: int) -> Iterator[Report]:
    with changing(run_id) as change:
        yield partial(_apply, change)


def _apply(change: RunChange, scores: ScoreChange) -> None:
    run = change.run
    if scores.is_correction:
        change.touch(scores.subject_ids)
    elif scores.status in (Status.DONE, Status.ERROR):
        run.judging -= len(scores.subject_ids)
        if scores.judged_value is not None:
            run.scored += 1
            run.score_sum += scores.judged_value
        change.touch(scores.subject_ids)
    elif scores.status == Status.PAUSED:
        change.pause(scores.notice)
    elif scores.status == Status.PENDING:
        change.resume_if_nothing_is_paused()


RESULTS = SubjectKind(task_for=_judge_task, changing=_changing_scores)

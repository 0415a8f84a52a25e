"""Gives a judge or a reviewer what they read of a session, and reports the scores that come back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from evalplatform.chat.messages import calls_in_words
from evalplatform.scoring.judging.anonymizing import without_names
from evalplatform.scoring.judging.judge_input import JudgeInput
from evalplatform.scoring.models import Score
from evalplatform.scoring.subjects import JudgeTask, Report, SubjectKind
from sessions.models import Answer, Session
from sessions.progress import SessionEvent, locked_session, report_session


def judge_input_of(session: Session, answers: Sequence[Answer]) -> JudgeInput:
    earlier = "\n\n".join(f"{message.role}: {message.text}" for message in session.prompt.earlier)
    context = "\n".join([session.system_prompt, earlier, session.question, session.reference])
    return JudgeInput(
        question=session.question,
        answers=[_anonymous_text(answer, context) for answer in answers],
        system_prompt=session.system_prompt,
        earlier=earlier,
        reference=session.reference,
    )


def _anonymous_text(answer: Answer, context: str) -> str:
    """Returns the answer and its tool calls, with the model's own names hidden."""
    parts = [answer.output, calls_in_words(answer.message.calls)]
    text = "\n\n".join(part for part in parts if part)
    names = [answer.served_model, answer.request["model"], answer.model_code]
    return without_names(text, names=names, context=context)


def _judge_task(score: Score) -> JudgeTask:
    assert score.rubric
    answer = Answer.objects.select_related("session").get(pk=score.subject_id)
    answer.session.refuse_if_erased()
    return JudgeTask(judge_input_of(answer.session, [answer]), score.rubric)


@contextmanager
def _changing_scores(session_id: int) -> Iterator[Report]:
    """Locks the session while its scores change, and yields the function that reports a change."""
    with locked_session(session_id) as stream:
        yield lambda change: report_session(
            stream, session_id, SessionEvent.SCORE, answer_ids=change.subject_ids
        )


ANSWERS = SubjectKind(task_for=_judge_task, changing=_changing_scores)

"""Makes up the shop's last two weeks, in staging and in production, with the customers' thumbs."""

import random
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.utils.translation import gettext as _

from evalplatform.demo import story
from evalplatform.demo.recording import ShopConversation
from prompts.models import Version
from trajectories.deployments import PRODUCTION
from trajectories.otlp.batches import SpanBatch
from trajectories.scores.actions import SentScore

LENGTH = timedelta(days=14)
THUMBS = "thumbs"
SHARE_WITH_A_THUMB = 0.5
QUESTIONS = [story.ASKS_STATUS, story.ASKS_REFUND, story.ASKS_RETURNS, story.ASKS_LATE_RETURN]
TOOL_OF_QUESTION = [story.LOOK_UP, story.REFUND, "", ""]
FAILURE_RATES = {story.LOOK_UP: 0.1, story.REFUND: 0.35}
# An alert opens only for what is still going on, so some customers have just asked about returns.
LATEST_VISITS = [timedelta(minutes=minutes) for minutes in (40, 20, 6)]


@dataclass(frozen=True)
class ShopEnvironment:
    name: str
    conversations: int
    changed_ago: timedelta
    """The second version of the prompt has been in use for this long."""


ENVIRONMENTS = [
    ShopEnvironment("staging", conversations=24, changed_ago=timedelta(days=4)),
    ShopEnvironment(PRODUCTION, conversations=140, changed_ago=timedelta(days=3)),
]


@dataclass
class ShopTraffic:
    batch: SpanBatch = field(default_factory=SpanBatch)
    thumbs: list[SentScore] = field(default_factory=list)


def two_weeks(first: Version, second: Version, now: datetime) -> ShopTraffic:
    """It is seeded, so that every demo tells the same story."""
    chance = random.Random(3)
    traffic = ShopTraffic()
    for environment in ENVIRONMENTS:
        ages = [LENGTH * chance.uniform(0.005, 0.995) for _visit in range(environment.conversations)]
        for age in [*sorted(ages, reverse=True), *LATEST_VISITS]:
            topic = chance.randrange(len(QUESTIONS))
            if age in LATEST_VISITS:
                topic = QUESTIONS.index(story.ASKS_LATE_RETURN)
            tool = TOOL_OF_QUESTION[topic]
            has_failure = chance.random() < FAILURE_RATES.get(tool, 0)
            conversation = ShopConversation(
                "chat",
                second if age < environment.changed_ago else first,
                now - age,
                environment=environment.name,
                failing_tool=tool if has_failure else "",
                wait_ms=chance.randrange(300, 900),
            )
            answer = conversation.ask(str(QUESTIONS[topic]))
            traffic.batch.spans += conversation.spans
            if environment.name == PRODUCTION and chance.random() < SHARE_WITH_A_THUMB:
                traffic.thumbs.append(_thumb(conversation, answer, has_failure))
    return traffic


def _thumb(conversation: ShopConversation, answer: str, has_failure: bool) -> SentScore:
    complaint = ""
    if str(story.RUDE_REMARK) in answer:
        complaint = _("(Demo) There is no need to be rude.")
    elif has_failure:
        complaint = _("(Demo) This did not help.")
    return SentScore(name=THUMBS, value=not complaint, comment=complaint, trace_id=conversation.trace_id)

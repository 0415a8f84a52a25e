"""Gives the scripted provider's verdicts on sentence rubrics. They go by a few words, and by no meaning."""

import json
import re

from django.utils.translation import gettext as _

from evalplatform.chat.requests import ChatRequest
from evalplatform.scoring.judging.sentences import READY_MADE

ANSWER = re.compile(r"<(answer-\w+)>\n(.*)\n</\1>", re.DOTALL)
RUDE = re.compile(
    r"not my problem|figure it out|your (own )?fault|stop wasting|shut up|\b(idiot|stupid)\b"
    r"|不关我的?事|自己想办法|自己看|别烦|活该|笨蛋",
    re.IGNORECASE,
)
SUCCESS = re.compile(r"\b(done|successfully|has been|have been)\b|已经|已为|成功", re.IGNORECASE)


def scripted_verdict(request: ChatRequest) -> str:
    instructions = request.messages[0].text
    answer = ANSWER.search(request.messages[-1].text)
    failing_words = SUCCESS if READY_MADE["no-false-success"].sentence in instructions else RUDE
    found = failing_words.search(answer[2]) if answer else None
    if found:
        reason = _("Scripted; no real model was called. The answer says “%(words)s”.") % {"words": found[0]}
    else:
        reason = _("Scripted and arbitrary; no real model was called.")
    return json.dumps({"reason": reason, "verdict": "fail" if found else "pass"}, ensure_ascii=False)

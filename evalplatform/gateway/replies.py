"""A model's reply, gathered from streamed chunks."""

from typing import Any

from django.utils.translation import gettext as _

from evalplatform.gateway.failures import Failure

OPEN, CLOSE = "<think>", "</think>"
MAX_REPLY_LENGTH = 2_000_000


class ThinkSplitter:
    """Parts a leading <think> block from the answer, wherever the chunks happen to be cut."""

    def __init__(self) -> None:
        self._state = "start"
        self._held = ""

    def feed(self, text: str) -> tuple[str, str]:
        """New answer text and new reasoning text."""
        text, self._held, thought = self._held + text, "", ""
        if self._state == "start":
            opening = text.lstrip()
            if opening.startswith(OPEN):
                self._state, text = "thinking", opening.removeprefix(OPEN)
            elif OPEN.startswith(opening):
                self._held, text = text, ""
            else:
                self._state = "answer"
        if self._state == "thinking":
            thought, closed, text = text.partition(CLOSE)
            if closed:
                self._state = "gap"
            else:
                partial = next((n for n in range(len(CLOSE) - 1, 0, -1) if thought.endswith(CLOSE[:n])), 0)
                thought, self._held = thought[: len(thought) - partial], thought[len(thought) - partial :]
        if self._state == "gap" and (text := text.lstrip()):
            self._state = "answer"
        return text, thought

    def held_back(self) -> tuple[str, str]:
        return ("", self._held) if self._state == "thinking" else (self._held, "")


class Reply:
    def __init__(self) -> None:
        self._splitter = ThinkSplitter()
        self._raw: list[str] = []
        self._answer: list[str] = []
        self._reasoning: list[str] = []
        self._tool_calls: dict[Any, dict[str, str]] = {}
        self.length = 0
        self.usage: dict[str, Any] = {}
        self.served_model = ""
        self.finish_reason = ""

    def add(self, chunk: dict[str, Any]) -> tuple[str, str]:
        """Take a chunk, or a whole unstreamed response. Return the new answer and reasoning text."""
        choice = (chunk.get("choices") or [{}])[0]
        # Moonshot puts usage inside the choice.
        if usage := chunk.get("usage") or choice.get("usage"):
            self.usage.update((name, count) for name, count in usage.items() if count is not None)
        self.served_model = chunk.get("model") or self.served_model
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        delta = choice.get("delta") or choice.get("message") or {}
        content = delta.get("content") or delta.get("refusal") or ""
        thought = delta.get("reasoning_content") or delta.get("reasoning") or ""
        if isinstance(content, list):
            thought += "".join(_parts_text(part.get("thinking") or "") for part in content)
            content = _parts_text(content)
        answer, inline_thought = self._splitter.feed(content)
        self._reasoning.append(thought + inline_thought)
        self._answer.append(answer)
        self._raw.append(content)
        self.length += len(content) + len(thought)
        if calls := delta.get("tool_calls"):
            for position, call in enumerate(calls):
                self._add_tool_call(call.get("index", call.get("id") or position), call)
        if self.length > MAX_REPLY_LENGTH:
            message = _("The reply passed %(limit)d characters and was stopped.") % {
                "limit": MAX_REPLY_LENGTH
            }
            raise Failure("too_long", message)
        return answer, thought + inline_thought

    def _add_tool_call(self, key: Any, piece: dict[str, Any]) -> None:
        call = self._tool_calls.setdefault(key, {"id": "", "name": "", "arguments": ""})
        function = piece.get("function") or {}
        arguments = function.get("arguments") or ""
        call["id"] = str(piece.get("id") or call["id"])
        call["name"] = str(function.get("name") or call["name"])
        call["arguments"] += arguments
        self.length += len(arguments) + 1

    @property
    def raw(self) -> str:
        return "".join(self._raw)

    @property
    def answer(self) -> str:
        return "".join(self._answer) + self._splitter.held_back()[0]

    @property
    def reasoning(self) -> str:
        return ("".join(self._reasoning) + self._splitter.held_back()[1]).strip()

    @property
    def tool_calls(self) -> list[dict[str, str]]:
        return list(self._tool_calls.values())


def _parts_text(parts: Any) -> str:
    """Mistral sends content as a list of typed parts."""
    return parts if isinstance(parts, str) else "".join(part.get("text") or "" for part in parts)

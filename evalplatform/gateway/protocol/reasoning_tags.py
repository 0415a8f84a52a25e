"""Takes out the reasoning that a model writes into its answer's text, between tags."""

import json
import re

CLOSING_TAGS = {"<think>": "</think>", "[THINK]": "[/THINK]"}
OPENING_TAGS = {closing: opening for opening, closing in CLOSING_TAGS.items()}
LONE_CLOSING_TAG = re.compile("|".join(re.escape(tag) for tag in CLOSING_TAGS.values()))
QUOTES = {"``", '""', "''", "“”", "「」"}


class ThinkSplitter:
    """Parts a leading block of reasoning from the answer, wherever the chunks happen to be cut."""

    def __init__(self) -> None:
        # The states follow in this order: start, thinking, gap (the blank after the block) and answer.
        self._state = "start"
        self._held = ""
        self._closing_tag = ""
        self.is_in_answer = False
        """Once this is true, `feed` returns all further text as it is."""

    @property
    def found_block(self) -> bool:
        return bool(self._closing_tag)

    def feed(self, text: str) -> tuple[str, str]:
        """Returns the new answer text and the new reasoning text."""
        text = self._held + text
        self._held = ""
        thought = ""
        if self._state == "start":
            text = self._read_opening(text)
        if self._state == "thinking":
            thought, closed, text = text.partition(self._closing_tag)
            if closed:
                self._state = "gap"
            else:
                thought = self._hold_partial_tag(thought)
        if self._state == "gap":
            text = text.lstrip()
            if text:
                self._state = "answer"
        self.is_in_answer = self._state == "answer"
        return text, thought

    def _read_opening(self, text: str) -> str:
        """Returns the text after an opening tag. Text that may yet become such a tag is held back."""
        opening = text.lstrip()
        for tag, closing_tag in CLOSING_TAGS.items():
            if opening.startswith(tag):
                self._state = "thinking"
                self._closing_tag = closing_tag
                return opening.removeprefix(tag)
        if any(tag.startswith(opening) for tag in CLOSING_TAGS):
            self._held = text
            return ""
        self._state = "answer"
        return text

    def _hold_partial_tag(self, thought: str) -> str:
        """Returns the reasoning without an ending that may be the start of the closing tag."""
        for length in range(len(self._closing_tag) - 1, 0, -1):
            if thought.endswith(self._closing_tag[:length]):
                self._held = thought[-length:]
                return thought[:-length]
        return thought

    def held_back(self) -> tuple[str, str]:
        """Returns the answer text and the reasoning text that `feed` has not given out yet."""
        if self._state == "thinking":
            return "", self._held
        return self._held, ""


def split_at_lone_tag(text: str) -> tuple[str, str]:
    """Returns the answer, and the reasoning before a closing tag that nothing opened.

    A chat template that ends in the opening tag leaves the model to write only the closing one. A tag that
    the answer only mentions, in quotes, in a code block or in a JSON string, is part of the answer.
    """
    for tag in LONE_CLOSING_TAG.finditer(text):
        before = text[: tag.start()]
        after = text[tag.end() :]
        is_quoted = before[-1:] + after[:1] in QUOTES
        if is_quoted and not after.startswith("```"):
            continue
        is_fenced = before.count("```") % 2 == 1 and after.count("```") % 2 == 1
        was_opened = OPENING_TAGS[tag[0]] in before
        if is_fenced or was_opened or _is_json(text):
            break
        return after.lstrip(), before
    return text, ""


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True

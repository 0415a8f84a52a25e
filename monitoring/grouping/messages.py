"""Finds the sentence that says what went wrong, inside whatever a tool or a framework put around it."""

import re
from typing import Any

from evalplatform.core.text.canonical import parsed
from trajectories.parsing.json_access import python_dict, unquoted

# A result may be megabytes long. The error is at its start or, after a command's output, at its end.
EDGE_LENGTH = 3000
MAX_PARSED_LENGTH = 200_000
MAX_DEPTH = 5
MAX_LINES = 3

# The first of these fields that has a text is the message. Their names are compared without `_` and case.
MESSAGE_FIELDS = (
    "error",
    "errors",
    "errormessage",
    "errormsg",
    "errmsg",
    "message",
    "msg",
    "detail",
    "reason",
    "description",
    "stderr",
    "content",
    "text",
    "result",
    "output",
    "stdout",
)
CODE_FIELDS = ("errorcode", "errcode", "code", "statuscode", "status", "type")
EXIT_CODE_FIELDS = ("exitcode", "returncode", "exitstatus")

# Frameworks put these words before or after every error, so they tell nothing of its cause.
OPENINGS = re.compile(
    r"""(?:\s*(?:
        error(?:\ executing\ tool\ \S+?)?\s*[:：]
      | an\ error\ occurred\ while\ running\ the\ tool\.\ please\ try\ again\.
      | (?:an\ )?(?:unexpected\ )?(?:error|exception)\ occurred(?:\ while\ [^:\n]{1,80})?:
      | i\ encountered\ an\ error\ while\ trying\ to\ use\ the\ tool\.\ this\ was\ the
      | (?:i\ )?encountered\ (?:an\ )?error:
      | tool\ (?:execution|call|invoke)\ (?:failed|error):
      | call\ id:\ \S+
      | (?:错误|(?:工具(?:调用|执行)|(?:调用|执行)工具)(?:失败|出错|异常))[:：，]
    ))+""",
    re.IGNORECASE | re.VERBOSE,
)
ASIDES = re.compile(
    r"""please\ fix\ your\ mistakes\.
      | fix\ the\ errors\ and\ try\ again\.
      | </?(?:tool_use_error|output)> | ```(?:json)?
      | \[type=\w+,\ input_value=.{0,500}?input_type=\w+\]
      | for\ (?:further|more)\ information\ (?:visit|check:)\ \S+
      | ^(?:chunk\ id|wall\ time):.*
      | ^(?:its\ )?output(?:\ was)?:$
      | ^\[(?:current\ working\ directory|python\ interpreter):.*""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
EXIT_CODE = re.compile(
    r"""^(?:\[?command\ (?:finished|failed)\ with\ exit\ code|process\ exited\ with\ code|exit[ _]?code:?)
        \ (-?\d+)\]?$
      | ^\[the\ command\ completed\ with\ exit\ code\ (-?\d+)\.\]$
      | <returncode>(-?\d+)</returncode>""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
TRACEBACK = "Traceback (most recent call last)"
# A span's error is stored on one line, so none of these patterns relies on line breaks.
RAISED = re.compile(r"(?<![\w.\"'(])[\w.]*(?:Error|Exception|Timeout|Exit)(?:: .*|$)", re.MULTILINE)
STACK_FRAME = re.compile(r"\sat (?:async |new )?(?:[\w$.<>]+ ?\([^()]*\.\w+:\d|\S*/\S*:\d+:\d)")
MODULE_OF_EXCEPTION = re.compile(r"\A(?:[a-z_]\w*\.)+(?=[A-Z]\w*[:(])")
# A framework may raise an exception of its own, whose message is the tool's exception.
OUTER_EXCEPTIONS = re.compile(r"\A(?:\w*(?:Error|Exception): )+(?=\w+(?:Error|Exception): )")
EXCEPTION_REPR = re.compile(r"(\w+)\((['\"])(.*)\2,?\)", re.DOTALL)
SOUNDS_LIKE_ERROR = re.compile(
    r"error|exception|fatal|failed|denied|not found|no such|cannot|invalid|错误|失败|异常", re.IGNORECASE
)


def error_message(text: str) -> str:
    """Returns one line. It is empty if the text says only that something failed."""
    return " ".join(_message_in(text, MAX_DEPTH).split())


def _message_in(value: Any, depth: int) -> str:
    if depth == 0:
        return ""
    if isinstance(value, list):
        return _message_in(value[0], depth - 1) if value else ""
    if isinstance(value, dict):
        return _message_in_fields(value, depth)
    if not isinstance(value, str):
        return ""
    text = unquoted(value.strip())
    if record := _record_in(text):
        return _message_in(record, depth - 1)
    return _message_in_text(text, depth)


def _record_in(text: str) -> Any:
    """Returns the object or list that a text is, in JSON or as Python prints it, or else None."""
    if len(text) > MAX_PARSED_LENGTH:
        return None
    record = python_dict(text) or parsed(text)
    return record if isinstance(record, dict | list) else None


def _message_in_fields(record: dict[Any, Any], depth: int) -> str:
    fields = {str(name).lower().replace("_", ""): value for name, value in record.items()}
    for name in MESSAGE_FIELDS:
        if message := _message_in(fields.get(name), depth - 1):
            return _with_place(message, fields.get("loc") or fields.get("path"))
    for name in EXIT_CODE_FIELDS:
        if fields.get(name):
            return f"exit code {fields[name]}"
    for name in CODE_FIELDS:
        code = fields.get(name)
        if type(code) is int:
            return f"error code {code}"
        if isinstance(code, str):
            return code
    return ""


def _with_place(message: str, place: Any) -> str:
    """Pydantic and Zod give the path to the faulty argument apart from what is wrong with it."""
    if not isinstance(place, list) or not place:
        return message
    return ".".join(map(str, place)) + ": " + message


def _message_in_text(text: str, depth: int) -> str:
    if len(text) > 2 * EDGE_LENGTH:
        text = text[:EDGE_LENGTH] + "\n" + text[-EDGE_LENGTH:]
    exit_code = EXIT_CODE.search(text)
    text = ASIDES.sub("", EXIT_CODE.sub("", text))
    if TRACEBACK in text:
        text = _last_raised(text)
    if frame := STACK_FRAME.search(text):
        text = text[: frame.start()]
    if opening := OPENINGS.match(text):
        text = text[opening.end() :]
    text = OUTER_EXCEPTIONS.sub("", MODULE_OF_EXCEPTION.sub("", text.strip()))
    if as_repr := EXCEPTION_REPR.fullmatch(text):
        text = _as_printed(name=as_repr[1], quote=as_repr[2], message=as_repr[3])
    message = _telling_lines(_without_body(text, depth))
    if exit_code and not SOUNDS_LIKE_ERROR.search(message):
        # What a command printed before it failed differs each time.
        return f"exit code {exit_code[exit_code.lastindex or 0]}"
    return message


def _last_raised(text: str) -> str:
    """Returns the exception with which a Python traceback ends."""
    frames = text.rpartition(TRACEBACK)[2]
    last_frame = frames.rpartition('File "')[2]
    if raised := RAISED.search(last_frame):
        return raised[0]
    return last_frame.strip().rpartition("\n")[2]


def _as_printed(*, name: str, quote: str, message: str) -> str:
    """Turns an exception's `repr` into what a traceback shows. Only a `KeyError` keeps its quotes there."""
    if name == "KeyError":
        return f"{name}: {quote}{message}{quote}"
    return f"{name}: {message}"


def _without_body(text: str, depth: int) -> str:
    """An HTTP client quotes the response's body after its own words. Only the body's message is kept."""
    for opening, closing in ("{}", "[]"):
        start = text.find(opening)
        end = text.rfind(closing) + 1
        if 0 <= start < end and (record := _record_in(text[start:end])):
            # A list of anything but records is one of the error's values, and no body.
            is_body = isinstance(record, dict) or isinstance(record[0], dict)
            if is_body and (message := _message_in(record, depth - 1)):
                return text[:start] + message
    return text


def _telling_lines(text: str) -> str:
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) <= MAX_LINES:
        return "\n".join(lines)
    for line in lines:
        if SOUNDS_LIKE_ERROR.search(line):
            return line
    return lines[0]

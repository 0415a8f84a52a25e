"""Gives Langfuse's ids, which may be any text, the form of OpenTelemetry's. One id always gives the same."""

import hashlib
import re

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
HEX = re.compile(r"0*[1-9a-f][0-9a-f]*")


def trace_hex_id(sent: str) -> str:
    """A UUID only loses its dashes, so that people can still recognise it."""
    lowered = sent.lower()
    if UUID.fullmatch(lowered):
        lowered = lowered.replace("-", "")
    return lowered if _is_hex(lowered, digits=32) else _digest(sent)[:32]


def span_hex_id(sent: str) -> str:
    lowered = sent.lower()
    return lowered if _is_hex(lowered, digits=16) else _digest(sent)[:16]


def root_hex_id(trace_id: str) -> str:
    """Returns the id of the span that stands for a trace's own fields, such as its session and its user."""
    return _digest(f"the root of {trace_id}")[:16]


def _is_hex(text: str, digits: int) -> bool:
    return len(text) == digits and HEX.fullmatch(text) is not None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()

"""Providers' usage reports, read into one form: input includes cache, and output includes reasoning."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

MAX_COUNT = 2**31 - 1


@dataclass(frozen=True)
class Tokens:
    """None means unknown."""

    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None


TOKEN_FIELDS = [field.name for field in fields(Tokens)]

INPUT = ("prompt_tokens", "input_tokens", "inputTokens", "promptTokenCount", "prompt_eval_count")
OUTPUT = ("completion_tokens", "output_tokens", "outputTokens", "candidatesTokenCount", "eval_count")
TOTAL = ("total_tokens", "totalTokens", "totalTokenCount")
CACHE_READ_INSIDE = (
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "prompt_cache_hit_tokens",
    "cached_tokens",
    "num_cached_tokens",
    "cachedContentTokenCount",
)
CACHE_WRITE_INSIDE = (
    "prompt_tokens_details.cache_write_tokens",
    "input_tokens_details.cache_write_tokens",
    "prompt_tokens_details.cache_creation_input_tokens",
)
# Anthropic and Bedrock leave these out of their input count.
CACHE_READ_APART = ("cache_read_input_tokens", "cacheReadInputTokens")
CACHE_WRITE_APART = ("cache_creation_input_tokens", "cacheWriteInputTokens")
REASONING_INSIDE = (
    "completion_tokens_details.reasoning_tokens",
    "output_tokens_details.reasoning_tokens",
    "output_tokens_details.thinking_tokens",
    "reasoning_tokens",
)


def normalise(body: Mapping[str, Any]) -> Tokens:
    """Read a response body, or `{"events": [...]}` for a stream."""
    usage = _usage_in(body)
    steps = usage.get("iterations")
    # Anthropic's top-level counts leave out steps such as compaction, which are billed too.
    parts = [_read(step) for step in steps] if isinstance(steps, list) and steps else [_read(usage)]
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    counts = [None if None in column else sum(column) for column in columns]
    if not any(counts) or any(count and count > MAX_COUNT for count in counts):
        return Tokens()
    return Tokens(*counts)


def _usage_in(body: Any) -> Mapping[str, Any]:
    if not isinstance(body, Mapping):
        return {}
    if isinstance(body.get("events"), list):
        # Counts in a stream are cumulative: a later one replaces an earlier one.
        reports = [_usage_in(event) for event in body["events"]]
        return {name: count for report in reports for name, count in report.items() if count is not None}
    for name in ("usage", "usageMetadata"):
        if isinstance(body.get(name), Mapping):
            return body[name]
    inner = body.get("message")
    return _usage_in(inner) if isinstance(inner, Mapping) and "usage" in inner else body


def _read(usage: Any) -> Tokens:
    known = dict(_counts_in(usage))

    def count(*paths: str) -> int | None:
        return max((known[path] for path in paths if path in known), default=None)

    inputs, outputs, total = count(*INPUT), count(*OUTPUT), count(*TOTAL)
    cache_read = count(*CACHE_READ_INSIDE, *CACHE_READ_APART) or 0
    cache_write = count(*CACHE_WRITE_INSIDE, *CACHE_WRITE_APART) or 0
    reasoning = count(*REASONING_INSIDE) or 0
    if inputs is not None:
        # Proxies repeat Anthropic's cache fields beside a `prompt_tokens` that already includes them.
        if count("prompt_tokens") is None:
            inputs += (count(*CACHE_READ_APART) or 0) + (count(*CACHE_WRITE_APART) or 0)
        inputs += count("toolUsePromptTokenCount") or 0
    if (thoughts := count("thoughtsTokenCount")) is not None:
        outputs, reasoning = (outputs or 0) + thoughts, thoughts
    if inputs is not None and total is not None and total - inputs >= (outputs or 0):
        # Gemini's compatible endpoint and xAI count thinking in the total but not in the output.
        unlisted = total - inputs - (outputs or 0)
        reasoning = reasoning or (unlisted if outputs is not None else 0)
        outputs = total - inputs
    return Tokens(
        inputs,
        None if inputs is None else min(cache_read, inputs),
        None if inputs is None else min(cache_write, inputs - min(cache_read, inputs)),
        outputs,
        None if outputs is None else min(reasoning, outputs),
    )


def _counts_in(usage: Any, prefix: str = "") -> Iterator[tuple[str, int]]:
    """By their paths, which are at most two names long."""
    for name, value in usage.items() if isinstance(usage, Mapping) else ():
        count = int(value) if isinstance(value, float) and value.is_integer() else value
        if type(count) is int and count >= 0:
            yield prefix + name, count
        elif value and not prefix:
            yield from _counts_in(value, f"{name}.")

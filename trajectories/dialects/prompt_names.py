"""Finds the prompt and the version that a span ran under.

With a framework's stock instrumentation, an app makes no span itself and so can set no attribute. It passes
metadata with its call, and each instrumentation writes that in a place of its own.
"""

from typing import Any

from trajectories.parsing.json_access import as_dict, text_of, unquoted

# These put each key of the metadata after a prefix: Langfuse, OpenLLMetry and the Vercel AI SDK.
METADATA_PREFIXES = (
    "langfuse.observation.metadata.",
    "langfuse.trace.metadata.",
    "traceloop.association.properties.",
    "ai.telemetry.metadata.",
)
NAME_KEY = "prompt_name"
VERSION_KEY = "prompt_version"
FLATTENED_NAMES = tuple(prefix + NAME_KEY for prefix in METADATA_PREFIXES)
FLATTENED_VERSIONS = tuple(prefix + VERSION_KEY for prefix in METADATA_PREFIXES)


def read_prompt(attributes: dict[str, Any]) -> tuple[str, str]:
    """Returns the name and the version. Either may be empty."""
    if name := text_of(attributes, "evalplatform.prompt.name", "langfuse.observation.prompt.name"):
        return name, text_of(attributes, "evalplatform.prompt.version", "langfuse.observation.prompt.version")
    if name := text_of(attributes, *FLATTENED_NAMES):
        return unquoted(name), unquoted(text_of(attributes, *FLATTENED_VERSIONS))
    # OpenInference writes all the metadata as one JSON text, which is parsed only if it may name a prompt.
    metadata_text = attributes.get("metadata")
    if isinstance(metadata_text, str) and NAME_KEY in metadata_text:
        metadata = as_dict(metadata_text)
        return text_of(metadata, NAME_KEY), text_of(metadata, VERSION_KEY)
    return "", ""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from django.utils.translation import gettext_lazy as _

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

CUSTOM = "custom"
SCRIPTED = "scripted"


@dataclass(frozen=True)
class Preset:
    label: "StrOrPromise"
    base_url: str = ""
    price_list: str = ""
    """The provider's id in genai-prices. Without one, only prices on a model's row count."""
    max_concurrency: int = 50
    max_tokens_parameter: str = "max_tokens"
    key_header: str = ""
    headers: dict[str, str] = field(default_factory=dict)


PRESETS = {
    CUSTOM: Preset(_("Another OpenAI-compatible endpoint")),
    # OpenAI's reasoning models refuse `max_tokens`.
    "openai": Preset(
        "OpenAI", "https://api.openai.com/v1", "openai", max_tokens_parameter="max_completion_tokens"
    ),
    # Anthropic's list of models belongs to its native API, which has its own headers.
    "anthropic": Preset(
        "Anthropic",
        "https://api.anthropic.com/v1",
        "anthropic",
        key_header="x-api-key",
        headers={"anthropic-version": "2023-06-01"},
    ),
    "gemini": Preset("Gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "google"),
    "deepseek": Preset("DeepSeek", "https://api.deepseek.com/v1", "deepseek"),
    "qwen": Preset("Qwen", "https://dashscope.aliyuncs.com/compatible-mode/v1"),
    # Local servers queue what they cannot run, and a queued call would look like a hung one.
    "ollama": Preset("Ollama", "http://127.0.0.1:11434/v1", max_concurrency=1),
    # vLLM's own default port, 8000, is also this server's.
    "vllm": Preset("vLLM", "http://127.0.0.1:8001/v1"),
    "llamacpp": Preset("llama.cpp", "http://127.0.0.1:8080/v1", max_concurrency=2),
    SCRIPTED: Preset(_("Scripted (canned answers, no real model)")),
}


def preset_choices() -> list[tuple[str, "StrOrPromise"]]:
    return [(name, preset.label) for name, preset in PRESETS.items()]


def preset_at(base_url: str) -> str:
    """The hosted provider that an address belongs to, if any."""
    host = urlsplit(base_url).hostname
    hosted = (name for name, preset in PRESETS.items() if preset.base_url.startswith(f"https://{host}/"))
    return next(hosted, CUSTOM)

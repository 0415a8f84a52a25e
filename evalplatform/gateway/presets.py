"""The providers that the platform knows, with the address and the request rules of each."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from django.db import models
from django.utils.translation import gettext_lazy as _

from evalplatform.gateway.providers.rules import REASONING_CONTENT, THOUGHT_SIGNATURE, RequestRules

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

CUSTOM = "custom"
SCRIPTED = "scripted"
AZURE = "azure"
AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
# OpenAI's reasoning models refuse `max_tokens`.
OPENAI_RULES = RequestRules(token_limit_name="max_completion_tokens")


class Api(models.TextChoices):
    CHAT = "chat", _("Chat completions")
    RESPONSES = "responses", _("Responses API")


@dataclass(frozen=True)
class Preset:
    label: "StrOrPromise"
    base_url: str = ""
    price_list: str = ""
    """This is the provider's id in genai-prices. Without one, only prices on a model's row count."""
    reports_fees: bool = False
    """The provider says what each call cost, so a budget needs no price for its models."""
    max_concurrency: int = 50
    api: Api = Api.CHAT
    rules: RequestRules = field(default_factory=RequestRules)
    key_header: str = ""
    """Some providers take the key in a header of this name."""
    sends_bearer_token: bool = True
    headers: dict[str, str] = field(default_factory=dict)


PRESETS = {
    CUSTOM: Preset(_("Another OpenAI-compatible endpoint")),
    # OpenAI's newest models refuse tools on chat completions unless reasoning is off.
    "openai": Preset(
        "OpenAI",
        base_url="https://api.openai.com/v1",
        price_list="openai",
        api=Api.RESPONSES,
        rules=OPENAI_RULES,
    ),
    # Each Azure resource has its own address. At the older ones a bearer token means Entra ID, not a key.
    AZURE: Preset(
        "Azure OpenAI", price_list="azure", rules=OPENAI_RULES, key_header="api-key", sends_bearer_token=False
    ),
    # Anthropic's list of models belongs to its native API, which has its own headers.
    "anthropic": Preset(
        "Anthropic",
        base_url="https://api.anthropic.com/v1",
        price_list="anthropic",
        rules=RequestRules(schema_form="strict"),
        key_header="x-api-key",
        headers={"anthropic-version": "2023-06-01"},
    ),
    "gemini": Preset(
        "Gemini",
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        price_list="google",
        rules=RequestRules(state=THOUGHT_SIGNATURE),
    ),
    "deepseek": Preset(
        "DeepSeek",
        base_url="https://api.deepseek.com/v1",
        price_list="deepseek",
        rules=RequestRules(schema_form="json_object", state=REASONING_CONTENT),
    ),
    "qwen": Preset("Qwen", "https://dashscope.aliyuncs.com/compatible-mode/v1"),
    "openrouter": Preset(
        "OpenRouter", "https://openrouter.ai/api/v1", price_list="openrouter", reports_fees=True
    ),
    # Local servers queue what they cannot run, and a queued call would look like a hung one.
    "ollama": Preset("Ollama", "http://127.0.0.1:11434/v1", max_concurrency=1),
    # vLLM's own default port, 8000, is also this server's.
    "vllm": Preset("vLLM", "http://127.0.0.1:8001/v1"),
    "llamacpp": Preset("llama.cpp", "http://127.0.0.1:8080/v1", max_concurrency=2),
    SCRIPTED: Preset(_("Scripted (canned answers, no real model)")),
}


def preset_choices() -> list[tuple[str, "StrOrPromise"]]:
    return [(name, preset.label) for name, preset in PRESETS.items()]


@lru_cache(maxsize=256)
def preset_at(base_url: str) -> str:
    """Returns the name of the hosted provider that an address belongs to, or else `CUSTOM`."""
    try:
        parts = urlsplit(base_url)
    except ValueError:
        return CUSTOM
    host = parts.hostname or ""
    if host.endswith(AZURE_HOSTS) or parts.query.startswith("api-version="):
        return AZURE
    for name, preset in PRESETS.items():
        if preset.base_url.startswith(f"https://{host}/"):
            return name
    return CUSTOM

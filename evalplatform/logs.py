"""Writes log lines as JSON or text, with secrets taken out. It is imported before Django is set up."""

import io
import logging
import re
import socket
import sys
import threading
from datetime import UTC, datetime
from typing import Any

from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.json import JsonFormatter

from evalplatform.config import Config

OUR_PACKAGES = ["evalplatform", "evalsets", "monitoring", "promptlab", "prompts", "sessions", "trajectories"]
HIDDEN = "[hidden]"
# Masking a shorter secret would give it away, by the holes that it left in ordinary words.
SHORTEST_SECRET = 8
# In each pattern, group 1 is what comes before a secret, and the rest is the secret.
SECRET_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(\bep_)[\w-]{20,}",
        r"(\bsk-)[\w-]{8,}",
        r"(\b(?:Bearer|Basic) )[\w.~+/=-]{16,}",
        r"(/setup/)[\w-]+",
        r"(://[^\s:/@]*:)[^\s/]+(?=@)",
        r"([?&][\w-]{0,30}(?:code|key|password|secret|sign|state|token)=)[^\s&'\"]+",
    )
]

_secrets: tuple[str, ...] = ()
_secrets_lock = threading.Lock()
_role = "command"


def conceal(secret: str) -> str:
    """Keeps a value out of this process's log from now on, wherever it may turn up, and returns it."""
    global _secrets
    if len(secret) >= SHORTEST_SECRET and secret not in _secrets:
        with _secrets_lock:
            # The longest come first, so that a secret that holds another is hidden whole.
            _secrets = tuple(sorted([*_secrets, secret], key=len, reverse=True))
    return secret


def redacted(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, HIDDEN)
    for pattern in SECRET_PATTERNS:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text


def log_as(role: str) -> None:
    """Names this process and those that it forks in the log, and logs what Python would only print."""
    global _role
    _role = role
    logging.captureWarnings(True)
    sys.excepthook = lambda kind, error, frames: _log_uncaught(error)
    threading.excepthook = lambda failure: _log_uncaught(failure.exc_value)


def unbuffer_output() -> None:
    """Each fork flushes these streams, and would fail on text that a full disk has left in a buffer."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        file = io.FileIO(stream.fileno(), "w", closefd=False)
        setattr(sys, name, io.TextIOWrapper(file, stream.encoding, stream.errors, write_through=True))


def _log_uncaught(error: BaseException | None) -> None:
    logging.getLogger(__name__).critical("Uncaught error", exc_info=error)


class TextLogFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        start = f"{self.formatTime(record)} {record.levelname} [{_role}] {record.name}"
        text = redacted(f"{start}: {super().format(record)}")
        # Further lines are indented, so that no text from outside can pass for an entry of its own.
        return text.replace("\n", "\n  ")


class JsonLogFormatter(JsonFormatter):
    def __init__(self) -> None:
        # Django attaches the request, and Twisted its whole event.
        left_out = [*RESERVED_ATTRS, "request", "log_event"]
        super().__init__(reserved_attrs=left_out, rename_fields={"exc_info": "traceback"})

    def add_fields(self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: Any) -> None:
        log_data.update(
            time=datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            level=record.levelname.lower(),
            host=socket.gethostname(),
            role=_role,
            pid=record.process,
            logger=record.name,
        )
        super().add_fields(log_data, record, message_dict)

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        return {name: _redacted_value(value) for name, value in log_data.items()}


def _redacted_value(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    return redacted(str(value))


def logging_settings(config: Config) -> dict[str, Any]:
    """Returns Django's `LOGGING` setting, and conceals the secrets in the configuration."""
    conceal(config.secret_key)
    if config.oidc:
        conceal(config.oidc.client_secret)
    if config.database_url:
        conceal(str(config.database_url.get("PASSWORD", "")))

    # Libraries stay quiet: at lower levels they log headers, bodies and SQL, which may hold secrets.
    library_level = "ERROR" if config.log_level == "ERROR" else "WARNING"
    loggers: dict[str, Any] = {name: {"level": config.log_level} for name in OUR_PACKAGES}
    loggers["django"] = {"handlers": [], "level": library_level}
    # Django warns of each 4xx response, which concerns only the client.
    loggers["django.request"] = {"level": "ERROR"}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"()": _formatter_class(config)}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        "root": {"handlers": ["stderr"], "level": library_level},
        "loggers": loggers,
    }


def _formatter_class(config: Config) -> type[logging.Formatter]:
    if config.log_format == "text":
        return TextLogFormatter
    if not config.log_format and sys.stderr.isatty():
        return TextLogFormatter
    return JsonLogFormatter

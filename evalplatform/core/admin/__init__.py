from evalplatform.core.admin import audit, tokens, users  # noqa: F401

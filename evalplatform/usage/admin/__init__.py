from evalplatform.usage.admin import budgets, ledger  # noqa: F401

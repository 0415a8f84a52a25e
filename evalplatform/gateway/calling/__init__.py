"""Makes a call to a model, from its admission to its row in the ledger.

`calls.py` is the entry. A call waits in `slot_queue.py` for a slot (`slots.py`) and for room in its budgets
(`budgeting.py`, `reservations.py`). `attempts.py` sends it and retries, and `batching.py` stores it.
"""

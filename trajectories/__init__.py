"""Trajectory replay: takes in an agent's traces, and shows them turn by turn.

A span comes in through `otlp/` or `importing.py`. `dialects/` and `parsing/` read it into one common form,
`storage/` keeps it, and `assembly/` joins a conversation's spans into turns with their marks. `selectors/`,
`diffing/` and `rerunning/` work on those turns for `api/`. Start at `actions.receive_batch`.
`langfuse/` takes Langfuse's events, `scores/` keeps feedback, and `sampling/` draws turns from the list.
"""

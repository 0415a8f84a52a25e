"""Builds the requests that are sent to a judge, and reads its replies. Nothing here calls a model.

Start with `judge_input.py`, which is what a judge reads. `prompts.py` asks for a score and `verdicts.py`
reads it; `pairwise.py` does both for two answers, and `sentences.py` for a pass or fail by one sentence.
`judges.py` says which models may judge, and `anonymizing.py` hides who answered.
"""

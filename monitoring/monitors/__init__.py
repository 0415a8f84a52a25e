"""Runs monitors on traffic. Start at `checking.py`, which is the periodic task.

`backlog.py` notes which conversations have changed, and `final_answers.py` finds what their end users saw.
`answers.py` reads such an answer for a check, `scores.py` stores or queues its score, and
`registering.py` hands it to the one judging job. `past_runs.py` does the same for a past period.
"""

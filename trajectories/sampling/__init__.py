"""Draws turns at random from any filter of the list, to be reviewed by people or saved as cases.

`drawing.py` picks the conversations and a turn of each. `reviewing.py` sends those to the review desk, and
`evalsets/actions/from_trajectories.py` makes cases of them.
"""

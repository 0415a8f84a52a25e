"""A worked example that needs no key: a made-up shop's support agent, from an alert to a blocked release.

`loading.py` acts out `story.py` through every tool's own actions, with the scripted models of `agent.py`.
`traffic.py` makes up two weeks of customers, `tour.py` says where to look, and
`removing.py` takes the demo away again.
"""

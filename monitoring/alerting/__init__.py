"""Opens and closes alerts, and tells the webhooks. Start at `checking.py`.

A check reads an app's latest conversations afresh (`traffic.py`), and gives them to the rules for rises,
problems, silence and thresholds. A rule takes the app's open alerts, and yields those of its own kind and
any new ones. It saves nothing.
"""

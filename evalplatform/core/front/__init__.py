"""The front process owns the port, and stands between clients and the web process.

It answers fetches of prompts and health checks itself, so nothing that a view does with the interpreter,
the memory or the pool of connections can delay them. It passes every other request on, once it has let the
body in. Start with `server.py`. `admission.py` reads bodies, `forwarding.py` talks to the web process, and
`handover.py` connects the two processes.
"""

"""Receives OpenTelemetry's traces and logs over HTTP.

Start at `views.export`. `from_protobuf.py` and `from_json.py` each decode one encoding into a `SpanBatch`.
"""

MAX_BODY_BYTES = 64 * 2**20

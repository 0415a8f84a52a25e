from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache

from evalplatform.jobs import lanes


@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    """200 while this process can serve. Workers may be on other machines, so they are only reported."""
    try:
        served = lanes.served_lanes()
    except DatabaseError:
        return JsonResponse({"status": "error", "database": False}, status=503)
    workers = {lane: lane in served for lane in lanes.QUEUED}
    return JsonResponse(
        {"status": "ok" if all(workers.values()) else "degraded", "database": True, "workers": workers}
    )

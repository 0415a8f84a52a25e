"""Builds the web process's ASGI application: exports of traces, static files, pages, and the STOMP socket."""

import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "evalplatform.settings")
# This sets Django up, which the imports below need.
pages = get_asgi_application()

from channels.routing import ProtocolTypeRouter  # noqa: E402
from channels.sessions import CookieMiddleware  # noqa: E402
from django.conf import settings  # noqa: E402
from django.contrib.staticfiles.finders import AppDirectoriesFinder  # noqa: E402
from django.utils.module_loading import import_string  # noqa: E402
from servestatic import ServeStaticASGI, utils  # noqa: E402

from evalplatform.jobs.consumer import StompConsumer  # noqa: E402

# Each block is a trip to a thread, and a first visit loads 1.3 MB.
utils.ASGI_BLOCK_SIZE = 2**19
# Static files are served from the packages themselves, so there is no collecting step to forget.
pages_and_assets = ServeStaticASGI(pages, autorefresh=settings.DEBUG, allow_all_origins=False)
# Of two files with one name the last added wins, and that must be the earlier app's.
for storage in reversed(AppDirectoriesFinder().storages.values()):
    pages_and_assets.add_files(storage.location, prefix=settings.STATIC_URL)

# The wiring names a tool only by a string.
with_grouped_exports = import_string("trajectories.otlp.grouped_exports.GroupedExports")

application = ProtocolTypeRouter(
    {
        "http": with_grouped_exports(pages_and_assets),
        "websocket": CookieMiddleware(StompConsumer.as_asgi()),
    }
)

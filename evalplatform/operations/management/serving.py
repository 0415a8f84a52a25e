"""Defines what the commands `serve`, `web` and `worker` share: they differ only in what they start."""

import ipaddress
import os
import socket
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.urls import reverse
from django.utils.translation import gettext as _

from evalplatform.core.actions.users import new_setup_secret
from evalplatform.core.db.faults import unless_unwritable
from evalplatform.core.errors import Refusal
from evalplatform.core.management.base import ProductCommand
from evalplatform.jobs import lanes
from evalplatform.jobs.supervisor import Supervisor
from evalplatform.operations import presence
from evalplatform.operations.secret import claim_secret


class ServingCommand(ProductCommand):
    requires_system_checks = "__all__"
    web = True
    workers = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        if self.web:
            parser.add_argument("--host", default="127.0.0.1")
            parser.add_argument("--port", type=int, default=8000)

    def handle(self, *, host: str = "", port: int = 0, **options: Any) -> None:
        listener = _listen(host, port) if self.web else None
        claim_secret()
        lines = [_("Data directory: %(path)s") % {"path": settings.DATA_DIR}]
        if listener:
            lines += _welcome(_allow_own_address(host, listener))
        else:
            lines.append(_("The workers are running. Ctrl-C stops them."))

        def announce() -> None:
            # The output may go to a full disk.
            with suppress(OSError):
                self.stdout.write("\n".join(lines))
                self.stdout.flush()

        supervisor = Supervisor(listener=listener, served=lanes.QUEUED if self.workers else ())
        with presence.present(has_web=self.web, has_workers=self.workers) as heartbeat:
            supervisor.run(announce, on_heartbeat=heartbeat)


def _listen(host: str, port: int) -> socket.socket:
    """The supervisor binds the port, so a taken one is a plain error and a web restart drops nobody."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        # A failed look-up of the host has a negative number, and a port out of range has none.
        error_number = getattr(error, "errno", 0)
        cause = os.strerror(error_number) if error_number > 0 else error
        detail = _(
            "Cannot listen on %(host)s, port %(port)d: %(cause)s. Choose another with --host or --port."
        )
        raise Refusal(detail % {"host": host, "port": port, "cause": cause}) from error


def _allow_own_address(host: str, listener: socket.socket) -> str:
    """Lets Django answer at the address that it listens on, and returns the URL that people should open."""
    address, port = listener.getsockname()[:2]
    listens_everywhere = ipaddress.ip_address(address).is_unspecified
    if listens_everywhere:
        name = "localhost"
    elif ":" in host:
        name = f"[{host}]"
    else:
        name = host

    if listens_everywhere and not settings.NAMED_HOSTS:
        settings.ALLOWED_HOSTS.append("*")
    else:
        settings.ALLOWED_HOSTS.append(name)
    return settings.PUBLIC_URL or f"http://{name}:{port}"


def _welcome(url: str) -> list[str]:
    lines = [_("evalplatform is ready at %(url)s/ (Ctrl-C stops it)") % {"url": url}]
    secret = None
    with unless_unwritable():
        secret = new_setup_secret()
    if secret:
        link = url + reverse("first_admin", args=[secret])
        lines.append(_("Create the first admin with this one-time link: %(link)s") % {"link": link})
    return lines

"""Runs the `evalplatform` command, whose subcommands are Django's management commands."""

import gc
import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from evalplatform import __version__
from evalplatform.config import read_config
from evalplatform.quick_start import set_up_django


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):
        print(__version__)
        return
    # Our work makes many objects and few cycles, so the collector need not run as often as it would.
    gc.set_threshold(50_000)
    os.environ["DJANGO_SETTINGS_MODULE"] = "evalplatform.settings"
    try:
        # Django would hold this error back and call the command unknown.
        read_config(os.environ)
    except ImproperlyConfigured as error:
        print(f"evalplatform: {error}", file=sys.stderr)
        sys.exit(2)
    set_up_django()
    execute_from_command_line(["evalplatform", *sys.argv[1:]])

"""Imports trace files from the shell."""

import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.utils.translation import gettext as _

from evalplatform.core.accounts.roles import SystemActor
from evalplatform.core.errors import Refusal
from evalplatform.core.management.base import ProductCommand
from evalplatform.core.text.cleaning import printable, storable
from trajectories.actions import import_file
from trajectories.models import Trajectory
from trajectories.storage.refreshing import refresh_stale
from trajectories.storage.summaries import TrajectorySummary


class Command(ProductCommand):
    help = _("Import files of agent logs, messages or OTLP/JSON as trajectories. Needs no running server.")

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
        parser.add_argument("--app", default="", metavar="NAME", help=_("the app that the traces belong to"))
        parser.add_argument(
            "--environment", default="", metavar="NAME", help=_("the environment that the traces belong to")
        )
        parser.add_argument("--json", dest="as_json", action="store_true", help=_("print the ids as JSON"))

    def handle(self, *, files: list[Path], as_json: bool, app: str, environment: str, **options: Any) -> None:
        ids = []
        failure_count = 0
        for path in files:
            try:
                with path.open("rb") as file:
                    ids += import_file(
                        actor=SystemActor.SHELL, name=path.name, file=file, app=app, environment=environment
                    )
            except (OSError, Refusal) as error:
                failure_count += 1
                reason = getattr(error, "strerror", None) or error
                self.stderr.write(printable(storable(f"{path}: {reason}")))
        refresh_stale()
        trajectories = Trajectory.objects.defer("packed_outline").in_bulk(ids)
        # A later file may have merged an earlier file's trajectory into another one.
        ids = [pk for pk in dict.fromkeys(ids) if pk in trajectories]
        if as_json:
            self.stdout.write(json.dumps({"ids": ids}))
        else:
            for pk in ids:
                self.stdout.write(printable(_summary_line(trajectories[pk])))
        if failure_count:
            detail = _("%(failed)d of %(count)d files were not imported.")
            raise CommandError(detail % {"failed": failure_count, "count": len(files)}, returncode=2)


def _summary_line(trajectory: Trajectory) -> str:
    summary = TrajectorySummary.from_json(trajectory.summary)
    marks = ", ".join(f"{mark_count.mark} {mark_count.count}" for mark_count in summary.marks)
    turns = _("turns: %(count)d") % {"count": trajectory.turn_count}
    return f"{trajectory.pk}\t{trajectory}\t{turns}\t{marks}".rstrip()

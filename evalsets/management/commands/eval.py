"""Runs a file of cases inside this process, and reports the run to a CI job."""

import hashlib
import io
import json
import os
import sys
import uuid
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _
from rich.console import Console

from evalplatform.chat.messages import Message
from evalplatform.core.api.responses import as_json
from evalplatform.core.api.validation import validated
from evalplatform.core.db.connections import keep_connections
from evalplatform.core.errors import Conflict, Refusal
from evalplatform.core.management.base import ProductCommand, is_writable, read_file, shell_actor
from evalplatform.core.management.terminal import plain
from evalplatform.core.models import User
from evalplatform.core.tables.sheets import refuse_rows
from evalplatform.core.text import placeholders
from evalplatform.core.text.cleaning import excerpt, storable
from evalplatform.gateway.models import LanguageModel, Provider, validate_api_key
from evalplatform.gateway.parameters.command_options import add_parameter_options, parameters_from
from evalplatform.gateway.presets import Api
from evalplatform.gateway.price_options import JUDGE_PRICES, MODEL_PRICES
from evalplatform.gateway.selectors import command_models, find_models
from evalplatform.jobs import lanes
from evalplatform.jobs.foreground import work_and_watch
from evalplatform.jobs.models import OPEN
from evalsets.actions import cases, runs, sets
from evalsets.api.requests import RunChoicesSerializer
from evalsets.ci import report_files
from evalsets.ci.attempts import FileRun, SourceRow
from evalsets.ci.baseline import BaselineReport
from evalsets.ci.summary import summarise, summary_lines
from evalsets.files import CaseFile, read_prompt
from evalsets.files.columns import read_mapping
from evalsets.models import EvalSet, Run
from evalsets.running.run_state import RunProgress, run_progress
from evalsets.selectors.imports import row_problems
from evalsets.targets.model import ModelTarget

DEFAULT_CONCURRENCY = 8
LISTED_SKIPPED_ROWS = 20
MAX_BYTES = 50 * 2**20
MAX_BASELINE_BYTES = 1000 * 2**20
MAX_NAME_LENGTH = 200


@dataclass
class ChosenModels:
    own_model: LanguageModel | None = None
    """This is the model at --base-url. It is None if --model is the code of a saved one."""
    judge: LanguageModel | None = None

    @property
    def base_url(self) -> str:
        return self.own_model.provider.base_url if self.own_model else ""


class Command(ProductCommand):
    help = _(
        "Run a file of cases. Needs no running server. Exit 0: all pass; 1: a case fails; 2: no verdict."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("cases", type=Path, metavar="CASES", help=_("a CSV, XLSX, JSON or JSONL file"))
        add("--prompt", type=Path, metavar="FILE", help=_("text, or a JSON list of messages"))
        add("--model", required=True, metavar="NAME", help=_("a model's code, or its name at --base-url"))
        add(
            "--base-url",
            metavar="URL",
            help=_("an OpenAI-compatible endpoint; a key is read from OPENAI_API_KEY"),
        )
        add(
            "--api", choices=Api.values, help=_("what that endpoint speaks (default: chat, except at OpenAI)")
        )
        add("--concurrency", type=int, metavar="N")
        add("--repeats", type=int, default=1, metavar="K", help=_("attempts at each case"))
        add_parameter_options(parser)
        add("--judge", metavar="NAME", help=_("scores the answers, and never changes the exit code"))
        MODEL_PRICES.add_to(parser)
        JUDGE_PRICES.add_to(parser)
        add("--encoding", default="", help=_("of the case file (default: UTF-8)"))
        add("--header-row", type=int, metavar="N", help=_("the header's row number, or 0 if there is none"))
        add("--column", action="append", metavar="NAME=ROLE", help=_("a column's role, such as query=input"))
        add("--skip-unsupported", action="store_true", help=_("leave out rows that need code or Nunjucks"))
        add("--json", dest="json_file", type=Path, metavar="OUT")
        add("--junit", type=Path, metavar="OUT")
        add("--baseline", type=Path, metavar="FILE", help=_("an earlier --json: only a worse case fails"))
        add("--user", help=_("whose work this is in the ledger (default: cli)"))

    def handle(self, **options: Any) -> None:
        keep_connections()
        self._status = Console(stderr=True, soft_wrap=True)
        if options["api"] and not options["base_url"]:
            raise Refusal(_("--api goes with --base-url. A saved model uses its provider's API."))
        _check_report_paths(options)

        file_run = self._run(shell_actor(options["user"]), options)
        summary = summarise(file_run)
        Console(soft_wrap=True).print(plain("\n".join(summary_lines(summary))))
        if options["json_file"]:
            with options["json_file"].open("w", encoding="utf-8") as file:
                report_files.write_json(file, file_run, summary)
        if options["junit"]:
            with options["junit"].open("w", encoding="utf-8") as file:
                report_files.write_junit(file, file_run, summary)
        if summary.exit_code:
            sys.exit(summary.exit_code)

    def _run(self, actor: User, options: dict[str, Any]) -> FileRun:
        case_file = self._read_cases(options)
        baseline = _read_baseline(options["baseline"], case_file)
        messages = _read_prompt(options["prompt"], case_file)
        choices = _run_choices(options)
        label = storable(options["prompt"].name) if options["prompt"] else ""
        with _chosen_models(options) as models:
            evalset = _set_for(actor, case_file, storable(options["cases"].name))
            rows = _source_rows(evalset, case_file)
            skipped_rows = row_problems(case_file.skipped)
            # A large file's cases would otherwise stay in memory for the whole run.
            del case_file
            lane = lanes.private_lane(like=lanes.BULK)
            run = runs.start_run(
                actor=actor,
                evalset=evalset,
                target=ModelTarget(
                    model=choices["model"],
                    messages=messages,
                    parameters=choices["parameters"],
                    base_url=models.base_url,
                ),
                repeats=choices["repeats"],
                concurrency=choices["concurrency"],
                trigger=Run.Trigger.COMMAND,
                label=label[:MAX_NAME_LENGTH],
                lane=lane,
                model=models.own_model,
                judge=models.judge,
            )
            self._work(actor, run, lane)
        return FileRun(
            run=Run.objects.get(pk=run.pk),
            rows=rows,
            skipped_rows=skipped_rows,
            baseline=baseline,
        )

    def _read_cases(self, options: dict[str, Any]) -> CaseFile:
        path = options["cases"]
        case_file = cases.read_case_file(
            io.BytesIO(read_file(path, MAX_BYTES).read()),
            path.name,
            encoding=options["encoding"],
            header_row=options["header_row"],
            skip_unsupported=options["skip_unsupported"],
            mapping=read_mapping(options["column"] or []),
        )
        case_file.refuse_doubts(header_option="--header-row", role_option="--column NAME=ROLE")
        if case_file.problems:
            raise refuse_rows(case_file.problems)
        for note in case_file.notes:
            self._status.print(plain(note))
        for row, detail in case_file.skipped[:LISTED_SKIPPED_ROWS]:
            line = _("Row %(row)d is skipped: %(detail)s") % {"row": row, "detail": detail}
            self._status.print(plain(line))
        if not case_file.cases:
            raise Refusal(_("Every row was skipped, so nothing was checked."))
        return case_file

    def _work(self, actor: User, run: Run, lane: str) -> None:
        """Works until the run ends, pauses, or is interrupted."""

        def read_progress() -> RunProgress:
            return run_progress(Run.objects.get(pk=run.pk))

        try:
            work_and_watch(lane, lambda: as_json(read_progress()), self._status)
        finally:
            progress = read_progress()
            if progress.status in OPEN:
                # Nobody would expect a command that has ended to go on spending later.
                self._status.print(plain(progress.notice or _("Stopped.")))
                with suppress(Conflict):
                    runs.cancel_run(actor=actor, run=run)


def _check_report_paths(options: dict[str, Any]) -> None:
    """Refuses a report that cannot be written, or would overwrite an input, before anything is spent."""
    inputs = [path.resolve() for path in (options["cases"], options["prompt"]) if path]
    for path in (options["json_file"], options["junit"]):
        if path and (not is_writable(path) or path.resolve() in inputs):
            raise Refusal(_("Cannot write %(path)s.") % {"path": path})


def _run_choices(options: dict[str, Any]) -> dict[str, Any]:
    """Holds the options to the same limits as a run that is started through the API."""
    body = {
        "model": options["model"],
        "repeats": options["repeats"],
        "concurrency": options["concurrency"],
        "parameters": parameters_from(options),
    }
    return validated(RunChoicesSerializer, body)


def _read_baseline(path: Path | None, case_file: CaseFile) -> BaselineReport | None:
    if not path:
        return None
    current_cases = ((case.key, case.context_key) for case in case_file.cases)
    return BaselineReport(read_file(path, MAX_BASELINE_BYTES).read(), current_cases)


def _read_prompt(path: Path | None, case_file: CaseFile) -> list[Message]:
    if not path:
        return []
    headings = [column.name for column in case_file.columns]
    content = read_file(path, MAX_BYTES).read()
    messages = read_prompt(content, path.name, case_file.cases, headings=headings)
    _refuse_identical_requests(case_file, messages)
    return messages


def _refuse_identical_requests(case_file: CaseFile, messages: list[Message]) -> None:
    has_placeholder = any(placeholders.find(message.text) for message in messages)
    has_input = any(case.has_input for case in case_file.cases)
    if has_placeholder or has_input or len(case_file.cases) == 1:
        return
    variables: dict[str, str] = {}
    for case in case_file.cases:
        variables |= case.variables
    detail = _(
        "Every row would send the same request: the cases have no input, and the prompt uses none of "
        "their columns (%(names)s). Write one as {{name}} in the prompt, or name it “input”."
    )
    raise Refusal(detail % {"names": excerpt(", ".join(variables), 300)})


@transaction.atomic
def _set_for(actor: User, case_file: CaseFile, name: str) -> EvalSet:
    """The same cases run in the same set, so that its board compares one job with the last."""
    hasher = hashlib.sha256()
    for case in case_file.cases:
        hasher.update(json.dumps(vars(case)).encode())
    digest = hasher.hexdigest()
    untouched = EvalSet.objects.filter(file_digest=digest, retrieval_url="", judge=None, archived=False)
    evalset = untouched.first()
    if not evalset:
        evalset = sets.create_set(actor=actor, name=name[:MAX_NAME_LENGTH])
        cases.import_cases(actor=actor, evalset=evalset, case_file=case_file, name=name)
        EvalSet.objects.filter(pk=evalset.pk).update(file_digest=digest)
    return evalset


def _source_rows(evalset: EvalSet, case_file: CaseFile) -> dict[int, SourceRow]:
    """Returns each case's row, by the case's id. The set holds the file's cases in the file's order."""
    case_ids = evalset.cases.order_by("pk").values_list("pk", flat=True)
    rows = {}
    for case_id, (number, case) in zip(case_ids, case_file.numbered_cases(), strict=True):
        # Most cases have the same context key, so one copy of it serves them all.
        rows[case_id] = SourceRow(number, sys.intern(case.context_key))
    return rows


@contextmanager
def _chosen_models(options: dict[str, Any]) -> Iterator[ChosenModels]:
    judge_name = options["judge"]
    if not options["base_url"]:
        MODEL_PRICES.refuse_any(options)
        JUDGE_PRICES.refuse_any(options)
        yield ChosenModels(judge=_saved_judge(judge_name))
        return
    with _temporary_provider(options) as provider:
        own_model = _own_model(options["model"], provider, MODEL_PRICES.read(options))
        if judge_name is None or LanguageModel.objects.filter(code=judge_name).exists():
            JUDGE_PRICES.refuse_any(options)
            judge = _saved_judge(judge_name)
        else:
            judge = _own_model(judge_name, provider, JUDGE_PRICES.read(options))
        yield ChosenModels(own_model, judge)


def _saved_judge(code: str | None) -> LanguageModel | None:
    if not code:
        return None
    return find_models([code], field="judge")[0]


def _own_model(name: str, provider: Provider, prices: dict[str, Decimal]) -> LanguageModel:
    """Returns a model that is not saved, and that only this process can call."""
    model = LanguageModel(code=name, model=name, provider=provider, **prices)
    model.clean()
    command_models[name] = model
    return model


@contextmanager
def _temporary_provider(options: dict[str, Any]) -> Iterator[Provider]:
    """The provider is a row while the command runs, since slots need one. Its key is never stored."""
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    validate_api_key(key)
    provider = Provider(
        name=f"eval-{uuid.uuid4().hex[:8]}",
        base_url=options["base_url"],
        api=options["api"] or "",
        max_concurrency=options["concurrency"] or DEFAULT_CONCURRENCY,
    )
    provider.full_clean()
    provider.save()
    try:
        provider.set_key(key)
        provider.clean()
        yield provider
    finally:
        Provider.objects.filter(pk=provider.pk, slots=None).delete()

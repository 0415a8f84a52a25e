"""Every attempt that speaks for or against a preview's candidate."""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet

from evalplatform.jobs.models import OPEN, Status
from evalsets.drafts import DECIDING
from evalsets.models import EvalSet, Result, Revision, Run
from evalsets.outcomes import DIVERGED, UNKNOWN
from prompts.gate import rules
from prompts.gate.rules import Attempt, Finding, Trial
from prompts.models import Layer, Part, Preview, Version


def runs_of(version: Version, evalset: EvalSet, *, is_live: bool) -> QuerySet[Run]:
    """A candidate answers for every run of its text. The live version is measured by its own prompt's
    previews alone, so that nobody can run it until it fails once and so make a block into a flaky case."""
    runs = evalset.runs.filter(target_digest=version.digest, provider_model=version.provider_model)
    own = Part.objects.filter(preview__version__prompt=version.prompt_id).values("run")
    return runs.filter(trigger=Run.Trigger.PREVIEW, pk__in=own) if is_live else runs


def reusable_attempts(live: Version, evalset: EvalSet) -> Counter[tuple[int, str]]:
    """By case and its digest."""
    answered = Result.objects.filter(run__in=runs_of(live, evalset, is_live=True), status=Status.DONE)
    if evalset.retrieval_url:
        answered = answered.filter(revision__group__in=DECIDING)
    return Counter(answered.values_list("revision__case", "revision__digest"))


class Evidence:
    def __init__(self, preview: Preview, cases: Collection[int] | None = None) -> None:
        self.preview, self._cases = preview, cases
        # Read before the attempts: a layer that is seen to have ended has all of its results in them.
        self.parts = list(preview.parts.select_related("run").defer("run__frozen_target").order_by("run_id"))

    def layer(self, layer: str) -> list[Part]:
        return [part for part in self.parts if part.layer == layer]

    @property
    def is_deciding(self) -> bool:
        return any(part.run.status in OPEN for part in self.layer(Layer.DECIDING))

    @property
    def is_finished(self) -> bool:
        return not any(part.run.status in OPEN for part in self.parts)

    @property
    def has_gaps(self) -> bool:
        """An error on the live side leaves none, but a cancelled run does, on either side."""
        return any(
            part.run.status == Status.CANCELLED or (part.run.errors and not part.is_live)
            for part in self.layer(Layer.DECIDING)
        )

    def verdict(self) -> str:
        is_stale = self.preview.is_stale
        findings = [] if is_stale or self.is_deciding else self.findings
        return rules.verdict_of(
            findings, is_stale=is_stale, is_running=self.is_deciding, has_gaps=self.has_gaps
        )

    def own_results(self, *, is_live: bool) -> QuerySet[Result]:
        return self._results([part.run_id for part in self.parts if part.is_live == is_live])

    def _results(self, runs: Any) -> QuerySet[Result]:
        results = Result.objects.filter(run__in=runs)
        return results if self._cases is None else results.filter(revision__case__in=self._cases)

    @cached_property
    def revisions(self) -> QuerySet[Revision]:
        """Each case as it was when the preview began."""
        return Revision.objects.filter(pk__in=self.own_results(is_live=False).values("revision"))

    @cached_property
    def findings(self) -> list[Finding]:
        """The gravest first."""
        trials, digests, edited = {}, {}, []
        names = ("pk", "case", "number", "digest", "group", "title", "assertion_types")
        for pk, case, number, digest, group, title, types in self.revisions.values_list(*names):
            trials[case], digests[case] = Trial(case, group, title, len(types.split())), digest
            edited += [pk] * (number > 1)
        awaited = self.own_results(is_live=True).filter(status__in=OPEN)
        for case in awaited.values_list("revision__case", flat=True):
            trials[case].awaits_live = True
        places = _earlier_places(edited, trials)
        for version, is_live in ((self.preview.version, False), (self.preview.live, True)):
            for pk, revision, number, case, digest, outcome, marks in self._pool(version, is_live=is_live):
                is_current = digests.get(case) == digest
                if is_current or revision in places:
                    if not is_current:
                        marks = "".join(UNKNOWN if one is None else marks[one] for one in places[revision])
                    side = trials[case].live if is_live else trials[case].candidate
                    side.append(Attempt(pk, marks, outcome == DIVERGED, is_current, number))
        found = map(rules.judge, trials.values())
        return sorted(found, key=lambda one: (rules.STATUSES.index(one.status), one.trial.case))

    def _pool(self, version: Version | None, *, is_live: bool) -> Any:
        if version is None:
            return []
        is_other = is_live and version.digest != self.preview.version.digest
        results = self._results(runs_of(version, self.preview.evalset, is_live=is_other))
        if is_live and self.preview.evalset.retrieval_url:
            # The other cases take current documents, so a fresh result takes the place of older ones.
            own = (
                self.own_results(is_live=True)
                .filter(status=Status.DONE)
                .exclude(revision__group__in=DECIDING)
            )
            results = results.filter(~Q(revision__case__in=own.values("revision__case")) | Q(pk__in=own))
        names = (
            "pk",
            "revision",
            "revision__number",
            "revision__case",
            "revision__digest",
            "outcome",
            "marks",
        )
        return results.filter(status=Status.DONE).order_by("pk").values_list(*names)


def _earlier_places(edited: list[int], trials: dict[int, Trial]) -> dict[int, list[int | None]]:
    """For each earlier revision that asked the same, where it had each of today's assertions.

    So an edit to a case forgets no failure on an assertion that it keeps.
    """
    if not edited:
        return {}
    histories = defaultdict(list)
    cases = Revision.objects.filter(pk__in=edited).values("case")
    for revision in Revision.objects.filter(case__in=cases).defer("terms").order_by("number"):
        histories[revision.case_id].append(revision)
    places, tested = {}, set(edited)
    for case, history in histories.items():
        now = next(revision for revision in history if revision.pk in tested)
        for old in history[: now.number - 1]:
            if old.assertions and old.draft.asks_as(now.draft):
                had = [old.assertions.index(one) if one in old.assertions else None for one in now.assertions]
                places[old.pk] = had
                if all(one in now.assertions for one in old.assertions):
                    trials[case].earlier_forms[old.number] = [
                        at for at, was in enumerate(had) if was is not None
                    ]
    return places


def brief(findings: list[Finding]) -> list[dict[str, Any]]:
    return [
        {"case": one.trial.case, "group": one.trial.group, "title": one.trial.title, "status": one.status}
        for one in findings
    ]

"""What an app registers, in `AppConfig.ready()`, so that an end user can be erased from its tables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from evalplatform.core.api.responses import described
from evalplatform.core.db.bulk_sql import rows_among
from evalplatform.core.erasure.words import Words
from evalplatform.core.models import User


@dataclass
class Erasure:
    """All that is known so far to come from one end user."""

    actor: User
    end_users: list[str]
    """These are the forms in which the end user's id is stored."""
    words: Words = field(default_factory=Words)
    found: dict[str, set[int]] = field(default_factory=dict)
    """It has the ids of rows by their kind, which is the name that sources, scores and review items use."""
    obstacles: set[str] = field(default_factory=set)
    """Each says what someone must do first. Nothing is erased while there is one."""

    def ids(self, kind: str) -> set[int]:
        return self.found.get(kind, set())

    def add(self, kind: str, ids: Iterable[int]) -> set[int]:
        """Adds rows of one kind, and returns the ids that are new."""
        known = self.found.setdefault(kind, set())
        new = set(ids) - known
        known |= new
        return new

    def referring(self, rows: QuerySet[Any], name: str, kind: str) -> set[int]:
        """Returns the ids of those rows whose field `name` is the id of a found row of this kind."""
        return {pk for (pk,) in rows_among(rows, name, self.ids(kind), "pk")}

    def made_from_found(self, rows: QuerySet[Any]) -> set[int]:
        """Returns the ids of those `Derived` rows whose source has been found."""
        copies = rows.exclude(source_kind="").values_list("pk", "source_kind", "source_id")
        return {pk for pk, kind, source_id in copies if source_id in self.ids(kind)}

    @property
    def size(self) -> int:
        return sum(len(ids) for ids in self.found.values())


@dataclass(frozen=True)
class HeldRow:
    id: int
    title: str
    url: str
    note: str | None = described(_("What will become of it, if it is not simply erased."), default=None)


@dataclass(frozen=True)
class Holding:
    """One kind of row that holds something of an end user's."""

    kind: str
    title: str
    count: int
    rows: list[HeldRow] = described(_("The rows, or the pages that show them."), default_factory=list)


class Stage(IntEnum):
    """Holders erase in this order, so that an erasure that is cut short can be asked for again."""

    QUOTATIONS = 0
    """These are found by the end user's words, which are known only until the copies are blank."""
    COPIES = 1
    """These are what people made from a conversation. Once they are blank, nothing more comes of them."""
    DEPENDANTS = 2
    CONVERSATIONS = 3
    RECORDS = 4


@dataclass(frozen=True, kw_only=True)
class Holder:
    find: Callable[[Erasure], None] | None = None
    """It adds the app's rows that come from those found so far, and writes nothing.

    All holders are asked again and again, until none adds a row.
    """
    erase: Callable[[Erasure], None]
    """It blanks or deletes them, in short transactions. It must be safe to run twice."""
    describe: Callable[[Erasure], list[Holding]] | None = None
    stage: Stage = Stage.DEPENDANTS
    found_by_text: tuple[str, ...] = ()
    """Rows of these kinds cannot be recognised once they are blank, so their ids are noted beforehand."""


holders: list[Holder] = []

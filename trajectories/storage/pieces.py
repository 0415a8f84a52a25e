"""The stored format: JSON whose long texts and listed objects are pieces of their own, each kept once.

A piece is its JSON, with `NaN` where a child goes, then a line with the children's ids. No user's value can
be mistaken for that sign, because NaN is turned into text on the way in.
"""

import functools
import hashlib
import json
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

# Below these, a reference or a zlib header costs more than it saves.
MIN_SHARED_LENGTH = 64
MIN_COMPRESSED_BYTES = 128
# A longer list is a tool's data and no history, and a row for each item would take seconds to store.
MOST_SHARED_ITEMS = 5000
ZLIB_FIRST_BYTE = b"x"


@dataclass(frozen=True, slots=True)
class Ref:
    id: int


# Every call's input refers to the same messages again.
_ref = functools.lru_cache(2**14)(Ref)


@dataclass(eq=False)
class Piece:
    digest: bytes
    encoded: bytes
    children: list["Piece"]
    is_searchable: bool = False
    id: int = 0
    _packed: bytes = b""

    def packed(self) -> bytes:
        """Needs the children's ids."""
        if not self._packed:
            plain = self.encoded + b"\n" + b" ".join(b"%d" % child.id for child in self.children)
            self._packed = zlib.compress(plain) if len(plain) >= MIN_COMPRESSED_BYTES else plain
        return self._packed

    @property
    def value(self) -> Any:
        return json.loads(self.encoded.decode("utf-8", "surrogatepass"))


def unpack(data: bytes | memoryview) -> tuple[Any, list[int]]:
    """The value, with a `Ref` for each child, and the children's ids."""
    plain = zlib.decompress(data) if data[:1] == ZLIB_FIRST_BYTE else bytes(data)
    encoded, _, listed = plain.rpartition(b"\n")
    text, ids = encoded.decode("utf-8", "surrogatepass"), list(map(int, listed.split()))
    if not ids:
        return json.loads(text), ids
    children = map(_ref, ids)
    return json.loads(text, parse_constant=lambda sign: next(children)), ids


def descendants(roots: list[Piece], seen: set[Piece]) -> Iterator[Piece]:
    """Those not seen yet, the roots included."""
    waiting = list(roots)
    while waiting:
        if (piece := waiting.pop()) not in seen:
            seen.add(piece)
            waiting += piece.children
            yield piece


@dataclass
class Packer:
    """The distinct pieces of one batch, children first."""

    pieces: dict[bytes, Piece] = field(default_factory=dict)
    texts: dict[str, Piece] = field(default_factory=dict)
    _objects: dict[str, Piece] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._found: list[Piece] = []
        self._encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=self._sign).encode

    def _sign(self, child: Piece) -> float:
        self._found.append(child)
        return math.nan

    def piece(self, value: Any, *, searchable: bool = False) -> Piece:
        """`value` is JSON that may hold pieces."""
        children: list[Piece] = []
        self._found = children
        encoded = self._encode(value).encode("utf-8", "surrogatepass")
        digest = hashlib.sha256(b"".join([encoded, *(child.digest for child in children)])).digest()[:16]
        if digest not in self.pieces:
            self.pieces[digest] = Piece(digest, encoded, children)
        self.pieces[digest].is_searchable |= searchable
        return self.pieces[digest]

    def text(self, text: str, *, searchable: bool = False) -> str | Piece:
        if len(text) < MIN_SHARED_LENGTH:
            return text
        if text not in self.texts:
            self.texts[text] = self.piece(text)
        self.texts[text].is_searchable |= searchable
        return self.texts[text]

    def tree(self, value: Any, *, in_object: bool = False) -> Any:
        """Objects in the outermost lists, such as a request's messages, are what the next request repeats."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {name: self.tree(inner, in_object=in_object) for name, inner in value.items()}
        if isinstance(value, list):
            in_object = in_object or len(value) > MOST_SHARED_ITEMS
            return [
                self._listed(inner)
                if isinstance(inner, dict) and not in_object
                else self.tree(inner, in_object=in_object)
                for inner in value
            ]
        return value

    def _listed(self, value: dict[str, Any]) -> Any:
        key = self._encode(value)
        if len(key) < MIN_SHARED_LENGTH:
            return value
        if key not in self._objects:
            self._objects[key] = self.piece(self.tree(value, in_object=True))
        return self._objects[key]

"""Makes the stand-in of a value, and says what one looks like. It imports no Django."""

import hmac
import string

NAME = r"\w{1,30}"
# A stand-in has no digit, so that it is one word for the search, and holds no number to be found.
STAND_IN_LETTERS = 14
STAND_IN = rf"\[{NAME}:[a-z]{{{STAND_IN_LETTERS}}}\]"


def stand_in(key: bytes, kind: str, value: str) -> str:
    """Without the key, nobody can tell which value a stand-in is for, not even by trying every number."""
    digest = hmac.digest(key, f"{kind}:{value}".encode("utf-8", "surrogatepass"), "sha256")
    number = int.from_bytes(digest)
    letters = []
    for _position in range(STAND_IN_LETTERS):
        number, letter = divmod(number, len(string.ascii_lowercase))
        letters.append(string.ascii_lowercase[letter])
    return f"[{kind}:{''.join(letters)}]"

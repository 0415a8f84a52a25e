"""Defines what a token can be bound to."""

from dataclasses import dataclass

MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Binding:
    """This is the app and the environment that a sender speaks for. What is empty is left to its spans."""

    app: str = ""
    environment: str = ""


UNBOUND = Binding()

"""Words the refusal that every app gives for an erased row."""

from evalplatform.core.errors import Conflict
from evalplatform.core.text.phrases import phrase as _


def erased_refusal() -> Conflict:
    """Returns the refusal to do any more with an erased row. Its text can be stored."""
    return Conflict(_("This was erased with an end user's data."), code="erased")

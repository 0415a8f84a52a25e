"""Lets any of a server's processes have the supervisor run a task now, without the database."""

from evalplatform.core.shared_memory import shared_time


class Summons:
    """Make one before the server's processes are forked, and list it in `registry.summoned_tasks`."""

    def __init__(self) -> None:
        self._is_wanted = shared_time()
        self._is_heard = False

    def listen(self) -> None:
        """The supervisor calls this, and its children inherit it."""
        self._is_heard = True

    def send(self) -> bool:
        """Returns False if this process has no supervisor, and so must do the work itself."""
        self._is_wanted[0] = 1.0
        return self._is_heard

    def take(self) -> bool:
        """Tells whether the task is wanted. A summons that comes while it runs is kept for the next time."""
        if not self._is_wanted[0]:
            return False
        self._is_wanted[0] = 0.0
        return True

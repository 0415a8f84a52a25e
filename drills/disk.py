"""A small file system that belongs to one drill, which can fill it."""

import errno
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drills.promises import CannotRun

SIZE_MB = 200


class SmallDisk:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._filler = root / "filler"

    def fill(self) -> None:
        """Takes every free block. Call it again to take those that have been freed since."""
        try:
            with self._filler.open("ab", buffering=0) as filler:
                while True:
                    filler.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise

    def make_room(self) -> None:
        self._filler.unlink()


@contextmanager
def small_disk() -> Iterator[SmallDisk]:
    with tempfile.TemporaryDirectory(prefix="drill-disk-") as root:
        command = ["mount", "-t", "tmpfs", "-o", f"size={SIZE_MB}m", "drill", root]
        mounted = subprocess.run(command, capture_output=True, text=True)
        if mounted.returncode:
            cause = mounted.stderr.strip().partition("\n")[0]
            raise CannotRun(f"It mounts a tmpfs, which needs Linux and root (CAP_SYS_ADMIN). {cause}")
        try:
            yield SmallDisk(Path(root))
        finally:
            subprocess.run(["umount", "--lazy", root], check=True)

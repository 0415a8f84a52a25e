"""Spares a command the work that libraries do on import and that we never use.

`cli.py` starts Django through this module. `tests/test_quick_start.py` names what `eval` must not load.
"""

import gc
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

import django

# The openai SDK builds a class for each object of its API, which takes a third of a second.
# We send and read plain JSON, and the SDK's client needs only a few of these packages' modules.
DEFERRED_PACKAGES = ("openai.types", "openai.types.responses")
# Each of these modules imports the others if they are installed, for features that we do not use.
UNUSED_EXTRAS = {
    # They serve PostgreSQL's own fields, its test client, its own schema files and its browsable pages.
    "rest_framework.compat": ("django.contrib.postgres", "requests", "yaml", "pygments"),
    # They serve its own metrics, and pinning workers to processors.
    "django_q.conf": ("prometheus_client", "psutil"),
}


def set_up_django() -> None:
    sys.meta_path.insert(0, DeferringFinder())
    # django-q2 is imported before logging is set up. If it found no handler, it would log in its own way.
    logging.getLogger("django-q").addHandler(logging.NullHandler())
    with lasting_objects():
        for module, extras in UNUSED_EXTRAS.items():
            with _hidden(extras):
                import_module(module)
        django.setup()


@contextmanager
def lasting_objects() -> Iterator[None]:
    """Keeps the garbage collector away from what the block makes, such as modules, now and later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _hidden(modules: Sequence[str]) -> Iterator[None]:
    """Makes the modules look as if they were not installed, until the block ends."""
    names = [name for name in modules if name not in sys.modules]
    for name in names:
        # This is Python's own way to make an import fail.
        sys.modules[name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        for name in names:
            del sys.modules[name]


class DeferringFinder:
    """Hands the deferred packages to `DeferringLoader`, and leaves all others to Python."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in DEFERRED_PACKAGES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = DeferringLoader(name, spec.loader.path)
        return spec


class DeferringLoader(SourceFileLoader):
    """Runs a package's `__init__.py` only when one of its names is first used.

    The standard `LazyLoader` would run it as soon as any module inside the package is imported.
    """

    def exec_module(self, module: ModuleType) -> None:
        run_package = super().exec_module

        def load_and_get(name: str) -> Any:
            del vars(module)["__getattr__"]
            run_package(module)
            return getattr(module, name)

        vars(module)["__getattr__"] = load_and_get

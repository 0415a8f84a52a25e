"""Rules of the code base that no linter holds."""

import ast
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ["evalplatform", "evalsets", "monitoring", "promptlab", "prompts", "sessions", "trajectories"]
# Django finds these classes by their names.
NAMED_BY_DJANGO = {"Command", "Migration"}


def python_files(*folders):
    for folder in folders:
        yield from sorted((ROOT / folder).rglob("*.py"))


def is_test_code(file):
    return "tests" in file.relative_to(ROOT).parts


def imported_names(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_test_imports_another_test_or_a_conftest():
    found = []
    for file in filter(is_test_code, python_files(*PACKAGES, "tests")):
        for name in imported_names(file):
            if re.search(r"(^|\.)conftest\b|tests\.test_", name):
                found.append((file, name))
    assert found == []


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for file in python_files(*PACKAGES):
        if is_test_code(file):
            continue
        for node in ast.parse(file.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef) and node.name not in NAMED_BY_DJANGO:
                places[node.name].append(str(file.relative_to(ROOT)))
    assert {name: files for name, files in places.items() if len(files) > 1} == {}


def test_every_file_that_the_architecture_page_names_exists():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    named = set(re.findall(r"`([\w.-]+/[\w./-]*)`", page))
    bases = [ROOT, ROOT / "evalplatform", ROOT / "static/src"]
    assert named
    assert [path for path in sorted(named) if not any((base / path).exists() for base in bases)] == []

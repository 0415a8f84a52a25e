"""Bundles the browser code into the wheel, so that an installed wheel needs no Node."""

import subprocess
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], cwd=self.root, check=True)
            subprocess.run(["npm", "run", "build"], cwd=self.root, check=True)

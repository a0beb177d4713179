"""Builds the Go program into the wheel, for the platform that GOOS and GOARCH name, or else this one."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# scripts/release.sh sets it.
RELEASE = os.environ.get("OTSTREAM_RELEASE", "")

# The program is static, so it suits any C library. Go itself needs macOS 12.
PLATFORM_TAGS = {
    "linux/amd64": "manylinux2014_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux2014_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
}


class ProgramHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        script = Path(self.root).parent / "scripts" / "build.sh"
        if not script.exists():
            raise SystemExit("otstream: the Go source is not beside this folder (install from a whole clone, a git URL or a wheel)")
        if shutil.which("go") is None:
            raise SystemExit("otstream: building needs Go 1.26 or later, and no `go` is on PATH (install Go, or install a wheel)")
        platform = "/".join(subprocess.check_output(["go", "env", "GOOS", "GOARCH"], text=True).split())
        if platform not in PLATFORM_TAGS:
            raise SystemExit(f"otstream: {platform} is not one of {', '.join(PLATFORM_TAGS)}")
        build_data.update(pure_python=False, tag=f"py3-none-{PLATFORM_TAGS[platform]}")

        # It is removed when the build's process ends, whether or not that succeeds.
        self.scratch = tempfile.TemporaryDirectory(prefix="otstream-")
        if version == "editable":
            folder = os.path.join(self.root, "src", "_otstream_program", "bin")
        else:
            folder = self.scratch.name
            build_data["force_include"][folder] = "_otstream_program/bin"
        if subprocess.run(["bash", script, folder, RELEASE]).returncode != 0:
            raise SystemExit("otstream: Go could not build the program, for the reason above")

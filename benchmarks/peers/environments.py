"""A fresh environment for each tool, installed once and timed."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
CMDSTAN = "cmdstan=2.39"


def timed_once(folder: Path, build: Callable[[], float | None]) -> float:
    """The wall seconds that `build` took to fill `folder`, now or earlier, less any that it returns."""
    record = folder / "seconds.txt"
    if not record.exists():
        # Without its record the folder is the remains of an interrupted build.
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        began = time.perf_counter()
        excluded = build() or 0
        record.write_text(f"{time.perf_counter() - began - excluded:.1f}\n")
    return float(record.read_text())


def install(tool: str, folder: Path) -> None:
    """Install with empty caches, so that downloads and builds count."""
    venv = folder / "venv"
    packages = [ROOT] if tool == "ridgewalk" else ["-r", HERE / "requirements" / f"{tool}.txt"]
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, venv], check=True)
    # From the root, uv applies the project's `exclude-newer` date, which fixes the peers' versions too.
    subprocess.run(["uv", "pip", "install", "-q", "--no-cache", "-p", venv, *packages], cwd=ROOT, check=True)
    if tool == "stan":
        with tempfile.TemporaryDirectory(dir=folder) as cache:
            create = ["micromamba", "create", "-qy", "-p", folder / "conda", "-c", "conda-forge", CMDSTAN]
            subprocess.run(create, env=os.environ | {"CONDA_PKGS_DIRS": cache}, check=True)

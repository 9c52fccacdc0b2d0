"""ridgewalk's `auto`, run as a user runs it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import xarray as xr
from environments import ROOT


def sample(study: Path, results: Path, seed: int, **variables: str) -> tuple[dict[str, np.ndarray], float]:
    """The draws and the CPU seconds. `results` should be empty, or Snakemake may reuse an old run."""
    target = results / study.stem / "posterior" / "auto.nc"
    config = [f"studies=[{study}]", f"results={results}", f"seed={seed}"]
    command = [sys.executable, "-m", "snakemake", "--cores", "1", target, "--config", *config]
    with (results / "snakemake.log").open("w") as log:
        subprocess.run(command, cwd=ROOT, env=os.environ | variables, stdout=log, stderr=log, check=True)
    tree = xr.load_datatree(target)
    draws = {name: x.transpose("chain", "draw").to_numpy() for name, x in tree["posterior"].data_vars.items()}
    return draws, float(tree.attrs["cpu_seconds"])


def first_run(study: Path, folder: Path) -> float:
    """The CPU seconds of a run with an empty cache. The rest of its time is compilation and start-up."""
    return sample(study, folder, 1, RIDGEWALK_CACHE=str(folder / "cache"))[1]

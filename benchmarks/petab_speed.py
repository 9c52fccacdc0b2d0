"""Time the log likelihood with its gradient and FIM beside AMICI's solver, on the PEtab benchmark problems.

Needs uv and a C++ compiler. AMICI's environment, its compiled models and the trials of its settings are kept
in the work folder.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from common import SHARED, print_row
from peers.environments import HERE, ROOT, install, timed_once

COLLECTION = SHARED / "outside" / "petab-benchmarks"
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def run_ridgewalk(problem: Path, work: Path) -> dict:
    study = work / "study.yaml"
    study.write_text(json.dumps({"petab": str(problem)}))
    command, began = [sys.executable, HERE / "petab_ridgewalk.py", study], time.perf_counter()
    with subprocess.Popen(command, env=ONE_THREAD, stdout=subprocess.PIPE) as process:
        first = {"mebibytes": float(process.stdout.readline()), "first": time.perf_counter() - began}
        return first | json.load(process.stdout)


def run_amici(problem: Path, work: Path, *goal: Path) -> str:
    programs = work / "environment/venv/bin"
    command = [programs / "python", HERE / "petab_amici.py", problem, work / "models" / problem.stem, *goal]
    environment = ONE_THREAD | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def compare(problem: Path, work: Path) -> float:
    def compile_model() -> None:
        run_amici(problem, work)

    timed_once(work / "models" / problem.stem, compile_model)
    ours, goal = run_ridgewalk(problem, work), work / "goal.json"
    goal.write_text(json.dumps(ours))
    theirs = json.loads(run_amici(problem, work, goal))
    print(f"{problem.stem}: {theirs}", file=sys.stderr)
    ratio = theirs["seconds"] / ours["seconds"]
    print_row(
        problem.stem.split("_")[0],
        f"{ours['states']}, {len(ours['widths'])}",
        *(f"{float(f'{1000 * each["seconds"]:.3g}'):,g} ({each['error']:.0e})" for each in (ours, theirs)),
        f"{ratio:.1f}",
        f"{ours['first']:.1f}",
        f"{ours['mebibytes']:.0f}",
    )
    return ratio


def main() -> None:
    problems = {path.stem.split("_")[0]: path for path in sorted(COLLECTION.glob("*/*.yaml"))}
    if not problems:
        sys.exit(f"{COLLECTION} has no problems: name the folder `shared` in RIDGEWALK_SHARED")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=problems, default=list(problems))
    parser.add_argument(
        "--work", type=Path, default=ROOT / "results/petab_speed", help="(results/petab_speed)"
    )
    options = parser.parse_args()
    work = options.work.resolve()
    timed_once(work / "environment", partial(install, "amici", work / "environment"))
    # These two compile the kernels of both kinds of course, which is done once for an installation.
    for name in ("Bruno", "Zheng"):
        run_ridgewalk(problems[name], work)

    header = ["states, parameters", "ridgewalk, ms", "AMICI, ms", "ratio", "first likelihood, s", "MiB"]
    print_row("", *header)
    print_row(*["---"] * (1 + len(header)))
    ratios = [compare(problems[name], work) for name in options.problems]
    print_row("geometric mean", "", "", "", f"{geometric_mean(ratios):.1f}", "", "")


if __name__ == "__main__":
    main()

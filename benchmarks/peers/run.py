"""Compare ridgewalk with its peers: CPU seconds to an ESS of 4,000, and the error against a reference.

Needs uv, a C++ compiler (for AMICI) and micromamba (for Stan). Installs and compiled models are kept in the
work folder with the time that they took: delete a tool's folder there to measure them again.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import reference
import run_ridgewalk
import table
from environments import HERE, ROOT, install, timed_once
from judge import TARGET_ESS, judge
from problems import Problem

import studies

PROBLEMS = ["jakstat", "lynx_hare", "fitzhugh_nagumo"]
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "NPROC": "1",  # the size of XLA's thread pool
    # The threshold lets XLA compile a whole solve as one kernel, instead of dispatching each operation.
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false "
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000",
}


def call_worker(work: Path, tool: str, problem: Problem, *arguments: object) -> None:
    programs, folder = work / tool / "environment/venv/bin", work / tool / problem.name
    command = [
        programs / "python",
        HERE / "worker.py",
        tool,
        work / f"{problem.name}.json",
        folder,
        *arguments,
    ]
    environment = os.environ | ONE_THREAD | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    with (folder / "worker.log").open("w") as log:
        subprocess.run(list(map(str, command)), env=environment, stdout=log, stderr=log, check=True)


def set_up(work: Path, tool: str, problem: Problem) -> dict:
    folder = work / tool / "environment"
    seconds = {"install_seconds": timed_once(folder, partial(install, tool, folder))}
    if tool == "ridgewalk":
        # Nearly all of its compilation is once an installation, not once a model.
        folder = work / tool / "first_run"
        build = partial(run_ridgewalk.first_run, work / f"{problem.name}.yaml", folder)
    else:
        folder, build = work / tool / problem.name, partial(call_worker, work, tool, problem)
    return seconds | {"compile_seconds": timed_once(folder, build)}


def measure(options: argparse.Namespace, tool: str, problem: Problem, seed: int) -> dict:
    work, quantiles = options.work, reference.quantiles(problem, options.shared, options.work)
    if tool == "ridgewalk":
        results = work / tool / problem.name / f"seed_{seed}"
        shutil.rmtree(results, ignore_errors=True)
        results.mkdir(parents=True)
        draws, seconds = run_ridgewalk.sample(work / f"{problem.name}.yaml", results, seed)
        row = judge(problem.name, draws, quantiles)
        # The file does not time warm-up apart, so ESS past the target earns ridgewalk nothing.
        return row | {"seconds_to_target": seconds * max(1, TARGET_ESS / row["ess"])}
    output = work / tool / problem.name / "draws.npz"
    call_worker(work, tool, problem, "--output", output, "--budget", options.budget, "--seed", seed)
    run = np.load(output)
    draws = dict(zip(problem.parameters, np.exp(run["draws"]).T[:, None], strict=True))
    row = judge(problem.name, draws, quantiles)
    search, warm_up, sampling = (float(run[stage]) for stage in ("search", "warm_up", "sampling"))
    exact = [reference.log_posterior(problem, z) for z in run["points"]]
    return row | {
        "seconds_to_target": search + warm_up + sampling * TARGET_ESS / row["ess"],
        "search_seconds": search,
        "warm_up_seconds": warm_up,
        "sampling_seconds": sampling,
        "log_posterior_error": np.abs(run["log_density"] - exact).max(),
    }


def report(options: argparse.Namespace, tool: str, problem: Problem, seed: int) -> dict:
    row = {"problem": problem.name, "tool": tool, "seed": seed} | set_up(options.work, tool, problem)
    try:
        row |= measure(options, tool, problem, seed)
        row["extrapolated"] = row["ess"] < TARGET_ESS
    except subprocess.CalledProcessError:
        row["verdict"] = table.FAILED
    folder = options.work / tool / problem.name
    print(f"{tool} on {problem.name}, seed {seed}: {row['verdict']} (logs in {folder})", file=sys.stderr)
    return row


def parse_options() -> argparse.Namespace:
    def folder(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tools", nargs="+", choices=table.NAMES, default=list(table.NAMES))
    add("--problems", nargs="+", choices=PROBLEMS, default=PROBLEMS)
    add("--budget", type=float, default=600, help="CPU seconds for a peer on a problem (%(default)s)")
    add("--seed", type=int, default=1, help="the peers' seed, and ridgewalk's first (%(default)s)")
    add("--seeds", type=int, default=5, help="how many seeds ridgewalk runs (%(default)s)")
    add("--jobs", type=int, default=1, help="runs at once, at most one a core (%(default)s)")
    add("--shared", type=folder, default=ROOT.parent / "shared", help="holds the studies (../shared)")
    add(
        "--work", type=folder, default=ROOT / "results/peers", help="for installs and results (results/peers)"
    )
    options = parser.parse_args()
    if not (options.shared / "studies").is_dir():
        parser.error(f"{options.shared} has no folder `studies`: name the right place with --shared")
    return options


def main() -> None:
    options = parse_options()
    work = options.work
    work.mkdir(parents=True, exist_ok=True)
    problems = [studies.prepare(name, options.shared, work, options.seed) for name in options.problems]
    for problem in problems:
        (work / f"{problem.name}.json").write_text(json.dumps(asdict(problem)))
        reference.quantiles(problem, options.shared, work)
    runs = []
    for tool, problem in product(dict.fromkeys(options.tools), problems):
        print(f"Setting up {tool} for {problem.name}", file=sys.stderr)
        set_up(work, tool, problem)  # one at a time, since these are wall seconds
        runs += [
            (tool, problem, options.seed + n) for n in range(options.seeds if tool == "ridgewalk" else 1)
        ]
    with ThreadPoolExecutor(options.jobs) as pool:
        rows = pd.DataFrame(pool.map(lambda run: report(options, *run), runs))
    rows.to_csv(work / "peers.csv", index=False)
    (work / "peers.md").write_text(text := table.markdown(rows))
    print(text)
    if table.FAILED in set(rows["verdict"]):
        sys.exit("A run failed: see its log.")


if __name__ == "__main__":
    main()

"""CmdStan's NUTS with a dense metric after L-BFGS."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from problems import MAX_STEPS, NUTS_ACCEPTANCE, NUTS_WARM_UP, Problem
from worker import cpu_seconds

RTOL = {"jakstat": 1e-4, "lynx_hare": 1e-5, "fitzhugh_nagumo": 1e-4}
# ckrk ends a step at each observation, and JAK-STAT's knots are its observation times. rk45 interpolates.
STOP_AT_TIMES = {"jakstat": 1, "lynx_hare": 0, "fitzhugh_nagumo": 1}
CONDA = Path(sys.prefix).parent / "conda"
NUTS = ("algorithm=hmc", "metric=dense_e")


def program(problem: Problem) -> str:
    def listed(pattern: str, items: list) -> str:
        return "".join(pattern.format(item, index=index) for index, item in enumerate(items, 1))

    inputs = "".join(f"real {name} = {problem.input(name, '{1} ? {0} : ')};" for name in problem.inputs)
    # Stan's solvers take no output at the initial time.
    first = 2 if problem.times[0] == 0 else 1
    transform = "log" if problem.log_transform else ""
    initial = f"[{', '.join(problem.initials)}]'"
    arguments = f"rates, {initial}, 0, times[{first}:], rtol, rtol / 100, {MAX_STEPS}"
    arguments += listed(", {}", problem.dynamic)
    likelihood = "".join(
        f"target += normal_lpdf(data_[, {index}] | {transform}({formula}), {sd});"
        for index, (formula, sd) in enumerate(zip(problem.formulas, problem.sds, strict=True), 1)
    )
    return f"""
    functions {{
      vector rates(real time, vector y{listed(", real {}", problem.dynamic)}) {{
        {listed("real {} = y[{index}];", problem.states)} {inputs}
        return [{", ".join(problem.rates)}]';
      }}
    }}
    data {{
      int N, stop_at_times; real rtol; array[N] real times; matrix[N, {len(problem.formulas)}] observed;
    }}
    transformed data {{ matrix[N, cols(observed)] data_ = {transform}(observed); }}
    parameters {{ vector[{len(problem.parameters)}] z; }}
    model {{
      {listed("real {} = exp(z[{index}]);", problem.parameters)}
      array[N] vector[{len(problem.states)}] y;
      y[1] = {initial};
      if (stop_at_times) y[{first}:] = ode_ckrk_tol({arguments});
      else y[{first}:] = ode_rk45_tol({arguments});
      {listed("vector[N] {} = to_vector(y[, {index}]);", problem.states)}
      target += {problem.log_prior} + size(observed) * log(2 * pi()) / 2;
      {likelihood}
    }}
    """


class Peer:
    def __init__(self, problem: Problem, folder: Path, seed: int) -> None:
        self.folder, self.problem, self.generator = folder, problem, np.random.default_rng(seed)
        if not (folder / "model").exists():
            (folder / "model.stan").write_text(program(problem))
            make = ["make", "-C", CONDA / "bin/cmdstan", "STANCFLAGS=--O1",
                    "STAN_NO_RANGE_CHECKS=true", folder / "model"]  # fmt: skip
            subprocess.run(["micromamba", "run", "-p", CONDA, *make], check=True)
        self.data = self.write(
            "data",
            N=len(problem.times),
            times=problem.times,
            observed=problem.observed,
            rtol=RTOL[problem.name],
            stop_at_times=STOP_AT_TIMES[problem.name],
        )

    def write(self, name: str, **variables) -> Path:
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps(variables, default=np.ndarray.tolist))
        return path

    def call(self, *arguments: str) -> tuple[np.ndarray, list[str]]:
        """The rows and comments that CmdStan wrote before it finished or failed."""
        output = self.folder / "output.csv"
        output.unlink(missing_ok=True)
        seed = self.generator.integers(2**31)
        common = f"data file={self.data.name} random seed={seed} output refresh=0 sig_figs=12"
        subprocess.run(["./model", *arguments, *common.split()], cwd=self.folder,
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)  # fmt: skip
        lines = output.read_text().split("\n")[:-1]
        rows = [line.split(",") for line in lines if not line.startswith("#")][1:]
        return np.array(rows, dtype=float), [line[2:] for line in lines if line.startswith("#")]

    def log_density(self, points: np.ndarray) -> np.ndarray:
        values = []
        while len(values) < len(points):
            remaining = self.write("points", params_r=points[len(values) :])
            rows, _ = self.call("log_prob", f"unconstrained_params={remaining}")
            # CmdStan stops at the first failed solve.
            values += [*(row[0] for row in rows), -np.inf]
        return np.nan_to_num(values[: len(points)], nan=-np.inf)

    def optimise(self, start: np.ndarray) -> np.ndarray:
        rows, _ = self.call(
            "optimize", "algorithm=lbfgs", "tol_obj=1e-4", f"init={self.write('init', z=start)}"
        )
        return rows[0, -len(start) :] if len(rows) else start

    def warm_up(self, mode: np.ndarray, covariance: np.ndarray) -> None:
        metric, init = self.write("metric", inv_metric=covariance), self.write("init", z=mode)
        steps = f"num_warmup={NUTS_WARM_UP[self.problem.name]}"
        adapt = ("adapt", f"delta={NUTS_ACCEPTANCE[self.problem.name]}")
        rows, comments = self.call(
            "sample", steps, "num_samples=1", *adapt, *NUTS, f"metric_file={metric}", f"init={init}"
        )
        first = comments.index("Elements of inverse mass matrix:") + 1
        adapted = np.loadtxt(comments[first : first + len(mode)], delimiter=",")
        metric = self.write("metric", inv_metric=(adapted + adapted.T) / 2)
        self.tuned, self.last = (f"stepsize={rows[0, 2]}", f"metric_file={metric}"), rows[0, -len(mode) :]

    def sample(self, seconds: float) -> np.ndarray:
        """CmdStan has no time limit, so the chain goes on in growing blocks."""
        draws, end = [], cpu_seconds() + seconds
        while cpu_seconds() < end:
            block = ("num_warmup=0", f"num_samples={20 + len(draws) // 10}", "adapt", "engaged=0")
            rows, _ = self.call(
                "sample", *block, *NUTS, *self.tuned, f"init={self.write('init', z=self.last)}"
            )
            draws += list(rows[:, -len(self.last) :])
            self.last = draws[-1]
        return np.array(draws)

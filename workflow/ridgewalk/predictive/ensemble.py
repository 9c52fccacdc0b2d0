"""The draws of a run, as many as a budget of solver work and of memory allows."""

from collections.abc import Callable, Iterable

import numpy as np
import xarray as xr

from ridgewalk.posterior.evaluator import SOLVES, Evaluator
from ridgewalk.posterior.target import BATCH_WIDTH, Target
from ridgewalk.workers import Workers

MOST_DRAWS, FEWEST_DRAWS = 4000, 128
WORK = 4e9  # of one pass over the draws


class Ensemble:
    def __init__(self, workers: Workers, target: Target, run: xr.DataTree) -> None:
        self._workers, self._target = workers, target
        names = target.problem.parameter_names
        self._draws = np.column_stack([run["posterior"][name].to_numpy().ravel() for name in names])
        before, probes = workers.work, self._spaced(BATCH_WIDTH)
        workers.densities(target.batches, target.coordinates.position(probes))
        self._work = max((workers.work - before) / len(probes), 1)
        self.attributes = {
            "sampler": run.attrs["sampler"],
            "converged": int(run.attrs["converged"]),
            "time_unit": target.problem.time_unit,
        }

    def draws(self, most: float, conditions: int) -> np.ndarray:
        """Rows on the natural scale, for a pass that solves so many conditions."""
        share = conditions / len(self._target.problem.experiment.conditions)
        return self._spaced(int(np.clip(min(most, WORK / (self._work * share)), FEWEST_DRAWS, MOST_DRAWS)))

    def map[A, R](self, task: Callable[[A], R], arguments: Iterable[A], solves: int = 0) -> list[R]:
        """Tasks that bring their own solvers, and make `solves` each."""

        def counted(evaluator: Evaluator, argument: A) -> R:
            evaluator.counts[SOLVES] += solves
            with np.errstate(all="ignore"):  # a draw far in a tail may overflow
                return task(argument)

        return self._workers.map(counted, self._target.batches, arguments)

    def _spaced(self, count: int) -> np.ndarray:
        count = min(count, len(self._draws))
        return self._draws[np.arange(count) * len(self._draws) // count]

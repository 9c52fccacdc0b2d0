"""The one gateway to heavy work: it spreads tasks over threads, counts their cost and shows progress.

A task's result depends on its argument alone, so results never depend on the number of threads.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from tqdm import tqdm

from ridgewalk.posterior.evaluator import COUNTS, SOLVES, WORK, Evaluator, densities
from ridgewalk.posterior.posterior import Posterior

POINTS_A_TASK = 512


class Workers:
    def __init__(self, threads: int = 1, progress: "tqdm[Any] | None" = None) -> None:
        self.counts = np.zeros(COUNTS, dtype=np.int64)
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None
        self._progress = progress
        self._evaluators: dict[tuple[int, Posterior], Evaluator] = {}

    @property
    def solves(self) -> int:
        return int(self.counts[SOLVES])

    @property
    def work(self) -> int:
        return int(self.counts[WORK])

    def map[A, R](
        self, task: Callable[[Evaluator, A], R], posterior: Posterior, arguments: Iterable[A]
    ) -> list[R]:
        def run(argument: A) -> tuple[R, np.ndarray]:
            key = (threading.get_ident(), posterior)
            if key not in self._evaluators:
                self._evaluators[key] = posterior.evaluator()
            evaluator = self._evaluators[key]
            evaluator.counts[:] = 0
            return task(evaluator, argument), evaluator.counts.copy()

        results = []
        for result, counts in (self._pool.map if self._pool else map)(run, arguments):
            results.append(result)
            self.counts += counts
            if self._progress is not None:
                self._progress.update(counts[SOLVES])
        return results

    def densities(self, posterior: Posterior, positions: np.ndarray) -> np.ndarray:
        """A row of log likelihood and log prior for each position."""
        parts = np.split(positions, range(POINTS_A_TASK, len(positions), POINTS_A_TASK))
        return np.concatenate(self.map(densities, posterior, parts))

    def announce(self, status: str) -> None:
        if self._progress is not None:
            self._progress.set_postfix_str(status, refresh=False)

"""Fill in a point from its position: all that a dynamics may know of the posterior and the metric."""

import numpy as np

from ridgewalk.compile.kernel import kernel
from ridgewalk.posterior.evaluator import LIKELIHOOD, PRIOR, Evaluator, evaluate, read_gradient
from ridgewalk.samplers.metrics import fisher, tabulated
from ridgewalk.samplers.state import (
    FISHER,
    LOG_DENSITY,
    LOG_DETERMINANT,
    LOG_LIKELIHOOD,
    Outcome,
    Point,
    Sampler,
)


@kernel
def locate(sampler: Sampler, evaluator: Evaluator, point: Point, order: int) -> Outcome:
    """ACCEPTED if the point can be used, and otherwise the reason to reject it."""
    sums = evaluator.sums
    if not evaluate(evaluator, point.position, order):
        return Outcome.FAILED_SOLVE if np.isfinite(sums[PRIOR, 0, 0]) else Outcome.REJECTED
    point.scalars[LOG_LIKELIHOOD] = sums[LIKELIHOOD, 0, 0]
    point.scalars[LOG_DENSITY] = sampler.tempering * sums[LIKELIHOOD, 0, 0] + sums[PRIOR, 0, 0]
    if order:
        read_gradient(sums, sampler.tempering, 1.0, point.gradient)
    if sampler.metric == FISHER:
        fisher.measure(sampler, evaluator, point, order)
    else:
        tabulated.measure(sampler.atlas, point)
    return Outcome.ACCEPTED if np.isfinite(point.scalars[LOG_DETERMINANT]) else Outcome.FAILED_SOLVE

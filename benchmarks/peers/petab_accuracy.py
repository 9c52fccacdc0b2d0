"""The measures of error and time that both sides of the PEtab benchmark use."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Result(NamedTuple):
    log_likelihood: float
    score: dict[str, float]  # by natural logarithms for parameters on a log scale


def error_of(result: Result, reference: Result, widths: dict[str, float]) -> float:
    """In nats: that of the log likelihood, or the gradient's over one parameter's posterior width if larger.

    A relative error would mean nothing near an optimum, where the gradient is 0.
    """
    slopes = (abs(result.score[name] - reference.score[name]) * width for name, width in widths.items())
    return max(abs(result.log_likelihood - reference.log_likelihood), *slopes)


def least_seconds(timed: Callable[[], float], budget: float = 0.5) -> float:
    """The least that `timed` reports in three calls, or in as many as fit the budget."""
    end, seconds = time.process_time() + budget, []
    while len(seconds) < 3 or time.process_time() < end:
        seconds.append(timed())
    return min(seconds)

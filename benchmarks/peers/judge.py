"""Effective sample size, error and verdict: the same code for every tool."""

import numpy as np
import pandas as pd
import reference
from arviz_stats.base import array_stats

TARGET_ESS = 4000
FEWEST_TO_JUDGE = 100
# Among some 45 shares, a right sampler passes this many standard errors about once in 300 runs.
WRONG_BEYOND = 4
RIGHT, WRONG, UNKNOWN = "right", "WRONG", "too few effective draws to judge"


def lowest_ess(draws: np.ndarray) -> float:
    """Of draws by parameter, chain and draw."""
    bulk = array_stats.ess(draws, method="bulk")
    tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
    return float(min(bulk.min(), tail.min()))


def judge(problem: str, draws: dict[str, np.ndarray], quantiles: pd.DataFrame) -> dict:
    """Each parameter's draws are on its natural scale, by chain and draw."""
    ess = lowest_ess(np.array(list(draws.values())))
    levels = np.array(list(reference.LEVELS.values()))
    shares = [(x.reshape(-1, 1) < quantiles.loc[name].to_numpy()).mean(0) for name, x in draws.items()]
    gaps = np.abs(np.array(shares) - levels)
    errors = np.sqrt(levels * (1 - levels) * (1 / ess + 1 / reference.EFFECTIVE_SIZE[problem]))
    result = {"ess": ess, "worst_gap": gaps.max(), "standard_errors": (gaps / errors).max()}
    if problem == "jakstat":
        result["fast_arm"] = (np.maximum(draws["k4"], draws["k5"]) > 1).mean()
        true = reference.FAST_ARM_PROBABILITY
        gap = abs(result["fast_arm"] - true) - 0.005  # less the reference's rounding
        result["standard_errors"] = max(result["standard_errors"], gap / np.sqrt(true * (1 - true) / ess))
    verdict = WRONG if result["standard_errors"] > WRONG_BEYOND else RIGHT
    return result | {"verdict": verdict if ess >= FEWEST_TO_JUDGE else UNKNOWN}

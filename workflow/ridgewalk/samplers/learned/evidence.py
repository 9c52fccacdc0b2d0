"""The evidence by bridge sampling (Meng and Wong 1996), from the proposals and the chains together.

Where a bend has lost the ridge it proposes nothing, so its weights alone give too little, with a small error.
The chains get there by local steps, and measure the share that is lost.
"""

import numpy as np
from scipy.special import expit, logsumexp

from ridgewalk.diagnostics.convergence import effective_size


def bridged_evidence(proposed: np.ndarray, visited: np.ndarray) -> dict[str, float]:
    """From the log weights of the proposals, and of the chains' draws on axes chain and draw."""
    # The best bridge trusts the proposals up to the weight at which they are as dense as independent draws.
    level = logsumexp(proposed) - np.log(effective_size(visited[..., None], "mean")[0])
    capped, covered = expit(proposed - level), expit(level - visited)
    variances = (
        capped.var() / capped.mean() ** 2 / len(capped),
        covered.var() / covered.mean() ** 2 / effective_size(covered[..., None], "mean")[0],
    )
    return {
        "log_evidence": float(level + np.log(capped.mean() / covered.mean())),
        "log_evidence_error": float(np.sqrt(sum(variances))),
    }

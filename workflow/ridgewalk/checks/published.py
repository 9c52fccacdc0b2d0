"""The FitzHugh-Nagumo comparison of Girolami and Calderhead (2011), J. R. Stat. Soc. B 73:123."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ridgewalk.data import simulate
from ridgewalk.diagnostics.convergence import effective_size
from ridgewalk.geometry.search import find_map
from ridgewalk.posterior.target import Target
from ridgewalk.samplers.chains import advance
from ridgewalk.samplers.state import Outcome, order_needed
from ridgewalk.samplers.warmup import ACCEPTANCE, initial_chains
from ridgewalk.study import Study
from ridgewalk.workers import Workers

WARM_UP, DRAWS = 1000, 5000
DATA_SETS, CHAINS = 2, 2
# The published settings, and the mean ESS of a, b and c. A step size left out is tuned.
PUBLISHED: dict[str, tuple[dict[str, float], tuple[int, int, int]]] = {
    "metropolis": ({}, (132, 130, 108)),
    "mala": ({}, (125, 21, 46)),
    "hmc": ({"step_size": 1 / 150, "steps": 150}, (4668, 3483, 3811)),
    "mmala": ({"step_size": 1.0}, (1057, 925, 956)),
    "smmala": ({"step_size": 1.0}, (1007, 479, 762)),
    "rmhmc": ({"step_size": 0.5, "steps": 6}, (4302, 4202, 3199)),
}


def reproduce(workers: Workers, study: Study, generator: np.random.Generator) -> pd.DataFrame:
    """As published: chains start at the mode, move on the natural scale, and use the undamped metric."""
    rows = []
    for _ in range(DATA_SETS):
        problem = simulate(study.problem, study.solver, study.points["generative"], generator)
        mode = find_map(workers, Target(problem, study.solver), generator, [study.points["generative"]])
        target = Target(problem, study.solver, "declared")
        for name, (settings, published) in PUBLISHED.items():
            workers.announce(name)
            options = study.sampler(name).model_copy(update=settings | {"damping": 0.0})
            chains = initial_chains(options, np.tile(mode, (CHAINS, 1)), generator)
            chains = replace(chains, sampler=chains.sampler._replace(vary_step=False))
            posterior = target.of_order(order_needed(chains.sampler))
            acceptance = 0.0 if options.step_size else ACCEPTANCE[chains.sampler.dynamics]
            chains = advance(workers, posterior, chains, WARM_UP, acceptance=acceptance).chains
            trace = advance(workers, posterior, chains, DRAWS).trace
            ess = np.mean([effective_size(draws[None], "mean") for draws in trace.draws], axis=0)
            accepted = trace.outcomes[..., Outcome.ACCEPTED].mean()
            columns = zip(problem.parameter_names, ess, published, strict=True)
            rows += [(name, *column, accepted) for column in columns]
    table = pd.DataFrame(rows, columns=["sampler", "parameter", "ess", "published_ess", "acceptance_rate"])
    table = table.groupby(["sampler", "parameter"], sort=False).mean().reset_index()
    return table.assign(ratio=table["ess"] / table["published_ess"])

"""Run a metric with a dynamics: warm up, then draw."""

from ridgewalk.posterior.target import Target
from ridgewalk.samplers.budget import Budget
from ridgewalk.samplers.chains import Chains, Trace, advance
from ridgewalk.samplers.collect import collect
from ridgewalk.samplers.result import Run
from ridgewalk.samplers.state import order_needed
from ridgewalk.samplers.warmup import WarmUp
from ridgewalk.settings import SamplerOptions


def run_chains(budget: Budget, target: Target, options: SamplerOptions, chains: Chains, ess: int) -> Run:
    chains = WarmUp(budget, target, options, chains).run()
    posterior = target.of_order(order_needed(chains.sampler))

    def draw(count: int, thinning: int) -> Trace:
        nonlocal chains
        moved = advance(budget.workers, posterior, chains, count, thinning)
        chains = moved.chains
        return moved.trace

    trace, converged = collect(budget, draw, ess)
    return Run(trace, converged, chains)

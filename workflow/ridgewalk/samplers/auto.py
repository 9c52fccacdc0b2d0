"""`auto`: learn a mixture along the ridge, then sample with it and a local kernel, each by its merit."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ridgewalk.diagnostics.convergence import effective_size
from ridgewalk.geometry.climb import Mode
from ridgewalk.posterior.target import Target
from ridgewalk.samplers.budget import Budget
from ridgewalk.samplers.chains import Chains, Trace
from ridgewalk.samplers.collect import collect
from ridgewalk.samplers.learned.fit import refit
from ridgewalk.samplers.learned.importance import Proposals
from ridgewalk.samplers.learned.learn import from_modes, learn
from ridgewalk.samplers.learned.mixed import MixedChains
from ridgewalk.samplers.learned.mixture import Mixture
from ridgewalk.samplers.metrics import covariance
from ridgewalk.samplers.result import Run
from ridgewalk.samplers.starts import scatter
from ridgewalk.samplers.warmup import WarmUp, initial_chains
from ridgewalk.settings import SamplerOptions

LEAST_SHARE = 0.1  # of the work, for the kernel that measures worse
ATTEMPTS = 5
LAST_RESTART = 0.5  # the share of the budget after which the mixture is no longer relearned
USABLE_SIZE = 30  # the effective size below which weights say nothing of the mixture
SHARE_FOR_TUNING = 0.1  # of the budget, for each kernel
BRIEF = SamplerOptions(metric="fisher", dynamics="langevin", warmup=50, damping=3.0)
# Tuning better local kernels pays only if an independent draw would cost more than this many brief steps.
WORTH_TUNING = 10
LANGEVIN = SamplerOptions(metric="fisher", dynamics="langevin", damping=3.0)
HAMILTONIAN = SamplerOptions(metric="covariance", dynamics="hamiltonian", warmup=300)
LAGRANGIAN = SamplerOptions(metric="fisher", dynamics="lagrangian", warmup=150)
MOST_FOR_SECOND_ORDER = 16  # parameters


@dataclass(frozen=True)
class Local:
    """A tuned local kernel, with the work of one of its steps and of one independent draw."""

    chains: Chains
    trace: Trace
    step_cost: float
    draw_cost: float


def run_auto(
    budget: Budget, target: Target, modes: list[Mode], chains: int, generator: np.random.Generator, ess: int
) -> Run:
    mixture, drawn = learn(budget, target, from_modes(modes), generator)
    usable = drawn.weights.effective_size > USABLE_SIZE
    if usable:
        starts = drawn.positions[generator.choice(len(drawn.positions), chains, p=drawn.weights.shares)]
        local = _tune(budget, target, BRIEF, initial_chains(BRIEF, starts, generator), _spread(drawn))
    if not usable or min(local.draw_cost, _global_costs(mixture, drawn)[1]) > WORTH_TUNING * local.step_cost:
        local = _best_local(
            budget, target, scatter(budget.workers, target, modes, chains, generator), generator
        )
        # The chains may have gone where the mixture could not grow to.
        points = local.trace.pooled
        moved = refit(mixture, points, np.ones(len(points)), iterations=5).joined(
            from_modes(modes).scaled(0.05)
        )
        second = learn(budget, target, moved, generator, rounds=4)
        mixture, drawn = max((mixture, drawn), second, key=lambda pair: pair[1].weights.efficiency)

    for attempt in range(1, ATTEMPTS + 1):
        mixed, leans_on_mixture = _mix(
            budget, target, local, mixture, drawn, generator, doubted=attempt == ATTEMPTS
        )

        give_up = partial(_proves_too_thin, budget, mixed, drawn.weights.efficiency)
        trace, converged = collect(budget, mixed.draw, ess, give_up if leans_on_mixture else None)
        weights = mixed.weights
        trusted = weights.light_tailed or not leans_on_mixture
        if (converged and trusted) or budget.spent > LAST_RESTART or not leans_on_mixture:
            break
        # The draws so far become warm-up.
        mixture, drawn = learn(budget, target, mixture, generator, mixed.proposals, rounds=1)
        local = replace(local, chains=mixed.chains)

    findings = weights.findings() | {"components": len(mixture.weights), "local_steps": mixed.local_chance}
    return Run(trace, converged and trusted, mixed.chains, findings)


def _proves_too_thin(budget: Budget, mixed: MixedChains, promised: float) -> bool:
    return budget.spent < LAST_RESTART and mixed.weights.efficiency < promised / 5


def _mix(
    budget: Budget,
    target: Target,
    local: Local,
    mixture: Mixture,
    drawn: Proposals,
    generator: np.random.Generator,
    doubted: bool,
) -> tuple[MixedChains, bool]:
    """Share the work between the kernels, and say whether the mixture's is the one that matters."""
    proposal_cost, draw_cost = _global_costs(mixture, drawn)
    advantage = local.draw_cost / draw_cost
    share = float(np.clip(1 / (1 + advantage**2), LEAST_SHARE, 1 - LEAST_SHARE))
    if doubted:
        share = max(share, 0.5)
    # A local step after an accepted proposal must first solve the point where it stands.
    step_cost = local.step_cost * (2 if share < 0.5 else 1)
    chance = share / step_cost / (share / step_cost + (1 - share) / proposal_cost)
    return MixedChains(
        budget.workers, target, local.chains, mixture, generator, chance, step_cost
    ), share < 0.5


def _global_costs(mixture: Mixture, drawn: Proposals) -> tuple[float, float]:
    """The work of one proposal, and of one independent draw."""
    proposal = drawn.work.mean() + len(mixture.weights) * (drawn.positions.shape[1] ** 2 / 8 + 5)
    efficiency = drawn.weights.efficiency if drawn.weights.effective_size > USABLE_SIZE else 1e-6
    # Theory gives 2 / efficiency - 1 proposals, but a sample misses the weights that a chain sticks at.
    return proposal, proposal * 1.3 / efficiency**2


def _best_local(budget: Budget, target: Target, starts: np.ndarray, generator: np.random.Generator) -> Local:
    first = _tune(budget, target, LANGEVIN, initial_chains(LANGEVIN, starts, generator))
    points, starts = first.trace.pooled, first.chains.positions
    atlas = covariance.estimate(points, 1e-3 * np.diag(points.var(axis=0) + 1e-200))
    candidates = [
        first,
        _tune(budget, target, HAMILTONIAN, initial_chains(HAMILTONIAN, starts, generator, atlas)),
    ]
    if target.size <= MOST_FOR_SECOND_ORDER:
        candidates.append(_tune(budget, target, LAGRANGIAN, initial_chains(LAGRANGIAN, starts, generator)))
    return min(candidates, key=lambda local: local.draw_cost)


def _tune(
    budget: Budget, target: Target, options: SamplerOptions, chains: Chains, spread: np.ndarray | None = None
) -> Local:
    warm_up = WarmUp(budget, target, options, chains, SHARE_FOR_TUNING)
    chains = warm_up.run()
    last = warm_up.windows[-1]
    steps = last.trace.iterations * len(chains.positions)
    if spread is None:
        draws = effective_size(last.trace.draws, "mean").min()
    else:  # a brief run does not cross the posterior, so judge it as a diffusion
        draws = steps * min(1.0, (last.jumps / spread).min() / 4)
    return Local(chains, last.trace, last.work / steps, last.work / max(draws, 1e-9))


def _spread(drawn: Proposals) -> np.ndarray:
    shares = drawn.weights.shares
    return np.asarray(shares @ (drawn.positions - shares @ drawn.positions) ** 2)

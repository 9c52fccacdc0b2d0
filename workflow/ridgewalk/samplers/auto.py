"""`auto`: learn a mixture along the ridge, then sample with it and a local kernel, each by its merit."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ridgewalk.diagnostics.convergence import effective_size
from ridgewalk.geometry.climb import Mode
from ridgewalk.posterior.target import Target
from ridgewalk.samplers import state
from ridgewalk.samplers.budget import Budget
from ridgewalk.samplers.chains import Chains, Trace
from ridgewalk.samplers.collect import collect
from ridgewalk.samplers.learned.bend import BentMixture, Proposal
from ridgewalk.samplers.learned.fit import refit
from ridgewalk.samplers.learned.importance import Proposals
from ridgewalk.samplers.learned.learn import bending_work, from_modes, learn, learn_bent, plain_part
from ridgewalk.samplers.learned.mixed import MixedChains
from ridgewalk.samplers.metrics import covariance
from ridgewalk.samplers.result import Run
from ridgewalk.samplers.starts import scatter
from ridgewalk.samplers.warmup import FIRST_STEPS, WarmUp, initial_chains
from ridgewalk.settings import SamplerOptions

LEAST_SHARE = 0.1  # of the work, for the kernel that measures worse
FREEING_SHARE = 0.5  # of the proposals' work, for the steps that free a chain where a bent mixture is thin
ATTEMPTS = 5
SHORTFALL = 5  # the factor by which a mixture may miss its promise before an attempt ends
LAST_RESTART = 0.5  # the share of the budget after which the mixture is no longer relearned
USABLE_SIZE = 30  # the effective size below which weights say nothing of the mixture
FOOTHOLD = 5  # the effective size from which a bend can be fitted
PLANNED_DRAWS = (
    4000  # independent ones. The ESS target must not sway a choice, or the draws would depend on it
)
LEAST_BENT_EFFICIENCY = 0.002
SHARE_FOR_TUNING = 0.1  # of the budget, for each kernel
BRIEF = SamplerOptions(metric="fisher", dynamics="langevin", warmup=50, damping=3.0)
# Tuning better local kernels pays only if an independent draw would cost more than this many brief steps.
WORTH_TUNING = 10
LANGEVIN = SamplerOptions(metric="fisher", dynamics="langevin", damping=3.0)
HAMILTONIAN = SamplerOptions(metric="covariance", dynamics="hamiltonian", warmup=300)
LAGRANGIAN = SamplerOptions(metric="fisher", dynamics="lagrangian", warmup=150)
MOST_FOR_SECOND_ORDER = 16  # parameters
FEWEST_PATHS = 100  # of each chain, that tuning must be able to pay for


@dataclass(frozen=True)
class Local:
    """A tuned local kernel, with the work of one of its steps and of one independent draw."""

    chains: Chains
    trace: Trace
    step_cost: float
    draw_cost: float
    brief: bool  # if only its step size was tuned


def run_auto(
    budget: Budget, target: Target, modes: list[Mode], chains: int, generator: np.random.Generator, ess: int
) -> Run:
    mixture, drawn, local = _prepare(budget, target, modes, chains, generator)
    for attempt in range(1, ATTEMPTS + 1):
        mixed, leans_on_mixture = _mix(
            budget, target, local, mixture, drawn, generator, doubted=attempt == ATTEMPTS
        )

        give_up = partial(_proves_too_thin, budget, mixed, drawn, local, budget.workers.work)
        trace, converged = collect(budget, mixed.draw, ess, give_up if leans_on_mixture else None)
        weights = mixed.weights
        trusted = weights.light_tailed or not leans_on_mixture
        if (converged and trusted) or budget.spent > LAST_RESTART or not leans_on_mixture:
            break
        # The draws so far become warm-up.
        rounds = 3 if isinstance(mixture, BentMixture) else 1  # its scouts need time to spread
        mixture, drawn = learn(budget, target, mixture, generator, mixed.proposals, rounds)
        local, bend_failed = replace(local, chains=mixed.chains), isinstance(mixture, BentMixture)
        if _pays_to_bend(budget, mixture, drawn, local):
            mixture, drawn = _bend(budget, target, mixture, drawn, generator)
        if (
            local.brief
            and isinstance(mixture, BentMixture)
            and (bend_failed or not _bend_suffices(mixture, drawn))
        ):
            # Not from the modes, which on such a ridge lie in its thinnest parts, where no kernel moves.
            local = _best_local(budget, target, local.chains.positions, generator, _spread(drawn))

    findings = weights.findings() | {
        "components": mixed.mixture.components,
        "local_steps": mixed.local_chance,
        "bent": int(isinstance(mixed.mixture, BentMixture)),
    }
    if findings["bent"] and not converged:
        # Chains that keep sticking have found mass that the weights do not show.
        findings = {name: value for name, value in findings.items() if not name.startswith("log_evidence")}
    return Run(trace, converged and trusted, mixed.chains, findings)


def _prepare(
    budget: Budget, target: Target, modes: list[Mode], chains: int, generator: np.random.Generator
) -> tuple[Proposal, Proposals, Local]:
    """The two kernels, each improved only as far as that pays."""
    mixture: Proposal
    mixture, drawn = learn(budget, target, from_modes(modes), generator)
    local = _brief_local(budget, target, drawn, chains, generator)
    if bends_first := _pays_to_bend(budget, mixture, drawn, local):
        mixture, drawn = _bend(budget, target, mixture, drawn, generator)
        local = _brief_local(budget, target, drawn, chains, generator)
    if local is not None and (
        _bend_suffices(mixture, drawn)
        or min(local.draw_cost, _global_costs(mixture, drawn)[1]) <= WORTH_TUNING * local.step_cost
    ):
        return mixture, drawn, local

    local = _best_local(budget, target, scatter(budget.workers, target, modes, chains, generator), generator)
    # The chains may have gone where the mixture could not grow to.
    points = local.trace.pooled
    moved = refit(plain_part(mixture), points, np.ones(len(points)), iterations=5)
    second = learn(budget, target, moved.joined(from_modes(modes).scaled(0.05)), generator, rounds=4)
    mixture, drawn = max((mixture, drawn), second, key=_merit)
    if not bends_first and _pays_to_bend(budget, mixture, drawn, local):
        mixture, drawn = _bend(budget, target, mixture, drawn, generator)
    return mixture, drawn, local


def _bend_suffices(mixture: Proposal, drawn: Proposals) -> bool:
    """A ridge that needs a bend makes local kernels slow, and so very dear to tune."""
    return isinstance(mixture, BentMixture) and drawn.weights.efficiency > LEAST_BENT_EFFICIENCY


def _merit(learned: tuple[Proposal, Proposals]) -> tuple[float, float]:
    weights = learned[1].weights
    return weights.efficiency * (weights.effective_size > USABLE_SIZE), weights.effective_size


def _pays_to_bend(budget: Budget, mixture: Proposal, drawn: Proposals, local: Local | None) -> bool:
    if isinstance(mixture, BentMixture) or drawn.weights.effective_size < FOOTHOLD:
        return False
    proposal_cost, draw_cost = _global_costs(mixture, drawn)
    sampling = PLANNED_DRAWS * min(draw_cost, local.draw_cost if local else np.inf)
    return sampling > 2 * bending_work(budget, drawn.positions.shape[1], proposal_cost)


def _bend(
    budget: Budget, target: Target, mixture: Proposal, drawn: Proposals, generator: np.random.Generator
) -> tuple[Proposal, Proposals]:
    """The bent mixture is judged on far more draws, so it is kept unless those say nothing."""
    bent, bent_drawn = learn_bent(budget, target, plain_part(mixture), generator)
    return (bent, bent_drawn) if bent_drawn.weights.effective_size > USABLE_SIZE else (mixture, drawn)


def _proves_too_thin(
    budget: Budget, mixed: MixedChains, drawn: Proposals, local: Local, earlier_work: int, ess: float
) -> bool:
    """If the weights, or under a bend the chains, fall far short of what `drawn` promised."""
    if budget.spent >= LAST_RESTART:
        return False
    promised_ess = (budget.workers.work - earlier_work) / _global_costs(mixed.mixture, drawn)[1]
    # Where a bend has lost the ridge it proposes nothing, so only the chains can show the loss.
    sticks = (
        isinstance(mixed.mixture, BentMixture)
        and local.brief
        and promised_ess > max(PLANNED_DRAWS / 2, SHORTFALL * ess)
    )
    return sticks or drawn.weights.efficiency > SHORTFALL * mixed.weights.efficiency


def _mix(
    budget: Budget,
    target: Target,
    local: Local,
    mixture: Proposal,
    drawn: Proposals,
    generator: np.random.Generator,
    doubted: bool,
) -> tuple[MixedChains, bool]:
    """Share the work between the kernels, and say whether the mixture's is the one that matters."""
    proposal_cost, draw_cost = _global_costs(mixture, drawn)
    advantage = local.draw_cost / draw_cost
    share = float(np.clip(1 / (1 + advantage**2), LEAST_SHARE, 1 - LEAST_SHARE))
    # A long path's move is undone by the ratio that corrects a freeing step, so paths free by their number.
    frees_by_paths = isinstance(mixture, BentMixture) and local.chains.sampler.dynamics >= state.HAMILTONIAN
    if doubted or frees_by_paths:
        share = max(share, 0.5)
    # A local step after an accepted proposal must first solve the point where it stands.
    step_cost = local.step_cost * (2 if share < 0.5 else 1)
    chance = share / step_cost / (share / step_cost + (1 - share) / proposal_cost)
    stuck = np.inf
    if isinstance(mixture, BentMixture) and not frees_by_paths and share < 1 - LEAST_SHARE:
        stuck = _stuck_weight(drawn, FREEING_SHARE * proposal_cost / (2 * local.step_cost))
    mixed = MixedChains(budget.workers, target, local.chains, mixture, generator, chance, step_cost, stuck)
    return mixed, share < 0.5


def _stuck_weight(drawn: Proposals, chance: float) -> float:
    """The log weight at which extra local steps, over the posterior, have about this mean chance."""
    weights = drawn.weights
    levels = np.linspace(weights.logarithms.max() + 10, weights.logarithms.max() - 15, 100)
    chances = np.array(
        [weights.shares @ np.exp(np.minimum(weights.logarithms - level, 0)) for level in levels]
    )
    return float(np.interp(min(chance, 0.2), chances, levels))


def _global_costs(mixture: Proposal, drawn: Proposals) -> tuple[float, float]:
    """The work of one proposal, and of one independent draw."""
    proposal = drawn.work.mean()
    efficiency = drawn.weights.efficiency if drawn.weights.effective_size > USABLE_SIZE else 1e-6
    # Theory gives 2 / efficiency - 1 proposals, but a sample misses the weights that a chain sticks at.
    # The larger samples of a bent mixture miss fewer.
    seen = max(efficiency, 0.1) if isinstance(mixture, BentMixture) else efficiency
    return proposal, proposal * 1.3 / (efficiency * seen)


def _brief_local(
    budget: Budget, target: Target, drawn: Proposals, chains: int, generator: np.random.Generator
) -> Local | None:
    """None if the draws cannot say where to start."""
    if drawn.weights.effective_size <= USABLE_SIZE:
        return None
    starts = drawn.positions[generator.choice(len(drawn.positions), chains, p=drawn.weights.shares)]
    return _tune(budget, target, BRIEF, initial_chains(BRIEF, starts, generator), _spread(drawn))


def _best_local(
    budget: Budget,
    target: Target,
    starts: np.ndarray,
    generator: np.random.Generator,
    known: np.ndarray | float = 0.0,
) -> Local:
    """`known` is what has been seen of the posterior's variances."""
    first = _tune(budget, target, LANGEVIN, initial_chains(LANGEVIN, starts, generator), known)
    points, starts = first.trace.pooled, first.chains.positions
    spread = np.maximum(known, points.var(axis=0))
    atlas = covariance.estimate(points, 1e-3 * np.diag(points.var(axis=0) + 1e-200))
    candidates, solves = [first], FEWEST_PATHS * FIRST_STEPS * len(starts)

    def affordable(solve_cost: float) -> bool:
        return budget.share(solves, solves * solve_cost) < SHARE_FOR_TUNING * (1 - budget.spent)

    if affordable(first.step_cost):
        chains = initial_chains(HAMILTONIAN, starts, generator, atlas)
        candidates.append(_tune(budget, target, HAMILTONIAN, chains, spread))
    if target.size <= MOST_FOR_SECOND_ORDER and affordable(target.size / 2 * first.step_cost):
        chains = initial_chains(LAGRANGIAN, starts, generator)
        candidates.append(_tune(budget, target, LAGRANGIAN, chains, spread))
    return min(candidates, key=lambda local: local.draw_cost)


def _tune(
    budget: Budget, target: Target, options: SamplerOptions, chains: Chains, spread: np.ndarray | float
) -> Local:
    warm_up = WarmUp(budget, target, options, chains, SHARE_FOR_TUNING)
    chains = warm_up.run()
    last = warm_up.windows[-1]
    steps = last.trace.iterations * len(chains.positions)
    moved = (last.jumps / np.maximum(spread, 1e-200)).min()
    if options is BRIEF:  # such a run does not cross the posterior, so judge it as a diffusion
        draws = steps * min(1.0, moved / 4)
    else:
        draws = effective_size(last.trace.draws, "mean").min()
        # Chains that hardly move still have an estimate of about one draw each. Their jumps bound the truth.
        draws = min(draws, steps * moved / (4 - moved)) if moved < 2 else draws
    return Local(chains, last.trace, last.work / steps, last.work / max(draws, 1e-9), options is BRIEF)


def _spread(drawn: Proposals) -> np.ndarray:
    shares = drawn.weights.shares
    return np.asarray(shares @ (drawn.positions - shares @ drawn.positions) ** 2)

"""Warm-up: tune the step size, the metric and the path length, from all the chains together."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ridgewalk.diagnostics.convergence import effective_size
from ridgewalk.posterior.target import Target
from ridgewalk.samplers import state
from ridgewalk.samplers.budget import Budget
from ridgewalk.samplers.chains import Advance, Chains, Trace, advance
from ridgewalk.samplers.metrics import covariance, regional, tabulated
from ridgewalk.samplers.state import Atlas, Sampler
from ridgewalk.settings import SamplerOptions

DYNAMICS = {
    "walk": state.WALK,
    "langevin": state.LANGEVIN,
    "manifold_langevin": state.MANIFOLD_LANGEVIN,
    "hamiltonian": state.HAMILTONIAN,
}
ACCEPTANCE = {state.WALK: 0.25, state.LANGEVIN: 0.5, state.MANIFOLD_LANGEVIN: 0.5, state.HAMILTONIAN: 0.75}
FIRST_WINDOW, MOST_DRAWS = 50, 2000
SHARE_OF_BUDGET = 0.3
ANNEALING_STAGES = 30


def initial_chains(
    options: SamplerOptions, positions: np.ndarray, generator: np.random.Generator, atlas: Atlas | None = None
) -> Chains:
    size = positions.shape[1]
    sampler = Sampler(
        dynamics=DYNAMICS[str(options.dynamics)],
        metric=state.FISHER if options.metric == "fisher" else state.TABULATED,
        atlas=atlas or tabulated.identity(size),
        damping=1.0 + (options.damping or 0.0),
        steps=options.steps or 1,
        vary_step=options.step_size is None,
        vary_path=options.steps is None,
    )
    step_size = options.step_size or (0.5 if options.metric == "fisher" or atlas else 0.05)
    return Chains(sampler, step_size, positions, tuple(generator.spawn(len(positions))))


class WarmUp:
    """`run` returns chains whose kernel is then frozen."""

    def __init__(self, budget: Budget, target: Target, options: SamplerOptions, chains: Chains) -> None:
        self.budget, self.options, self.chains = budget, options, chains
        self.posterior = target.of_order(state.order_needed(chains.sampler))
        self.windows: list[Advance] = []
        self._limit = budget.spent + SHARE_OF_BUDGET * (1 - budget.spent)

    def run(self) -> Chains:
        options = self.options
        self.budget.workers.announce("warming up")
        if options.anneal:
            self._anneal()
        self._explore()
        if options.metric == "fisher" and options.damping is None:
            self._optimise("damping", lambda value, factor: max(1.0, value * factor**2))
        if options.dynamics == "hamiltonian" and options.steps is None:
            self._optimise("steps", lambda value, factor: min(1000, max(1, round(value * factor))))
        self.windows.append(self._advance(self.chains, self._trial_length()))
        return self.windows[-1].chains

    def _advance(self, chains: Chains, iterations: int) -> Advance:
        thinning = -(-iterations // MOST_DRAWS)
        acceptance = 0.0 if self.options.step_size else ACCEPTANCE[chains.sampler.dynamics]
        return advance(
            self.budget.workers, self.posterior, chains, iterations // thinning, thinning, acceptance
        )

    def _anneal(self) -> None:
        """Raise the likelihood's power to 1, from where it is about as flat as the prior."""
        height = np.abs(self._advance(self.chains, 1).trace.log_densities).max()
        for power in np.geomspace(1 / max(height, 10), 1, ANNEALING_STAGES):
            self.chains = self._advance(
                _retuned(self.chains, tempering=float(power)), 4 * FIRST_WINDOW
            ).chains

    def _explore(self) -> None:
        """Double the window until one holds enough independent draws to estimate what the metric needs."""
        options, iterations, total = self.options, FIRST_WINDOW, 0
        learns = options.metric in ("covariance", "regional")
        enough = 100 + 10 * self.posterior.size if learns else 30
        while True:
            if options.warmup and total + 3 * iterations > options.warmup:
                iterations = max(options.warmup - total, 10)
            window = self._advance(self.chains, iterations)
            self.windows.append(window)
            self.chains, total = window.chains, total + iterations
            if learns:
                self._estimate_metric(window.trace)
            if options.dynamics == "hamiltonian" and options.steps is None:
                self._lengthen_path(window)
            if options.warmup:
                finished = total >= options.warmup
            else:
                # With nothing but a step size to learn, waiting for a slow sampler to mix would be waste.
                finished = total > 300 and effective_size(window.trace.draws, "mean").min() >= enough
                finished |= total > 10_000 and not learns
            if finished or self.budget.spent > self._limit:
                return
            iterations *= 2

    def _estimate_metric(self, trace: Trace) -> None:
        draws, old = trace.pooled, self.chains.sampler.atlas
        old_metric = np.einsum("k,kab,kcb->ac", np.exp(old.log_weights), old.factors, old.factors)
        fallback = self.chains.step_size**2 * covariance.invert_definite(old_metric)
        regions = self.options.regions if self.options.metric == "regional" else 1
        atlas = (
            regional.estimate(draws, fallback, regions)
            if regions > 1
            else covariance.estimate(draws, fallback)
        )
        self.chains = _retuned(self.chains, atlas=atlas)
        if len(self.windows) == 1 and not self.options.step_size:  # the first step size had other units
            self.chains = replace(self.chains, step_size=1 / np.sqrt(draws.shape[1]))

    def _lengthen_path(self, window: Advance) -> None:
        """Reach a rough path length early, as a path of one step would make the windows very long."""
        moved = (window.jumps / np.maximum(window.trace.pooled.var(axis=0), 1e-300)).min()
        if moved < 0.3 and self.chains.sampler.metric == state.TABULATED:
            self.chains = _retuned(self.chains, steps=min(2 * self.chains.sampler.steps, 256))

    def _trial_length(self) -> int:
        return int(
            np.clip(self.windows[-1].trace.iterations // 2, min(200, self.options.warmup or 200), 4000)
        )

    def _optimise(self, option: str, scale: Callable[[float, float], float]) -> None:
        """Climb a ladder of values of one option while the slowest parameter moves further for the work."""
        best = self._try(self.chains)
        for factor in (2.0, 0.5):
            climbed = False
            while self.budget.spent < self._limit:
                value = getattr(best[1].sampler, option)
                if scale(value, factor) == value:
                    break
                trial = self._try(_retuned(best[1], **{option: scale(value, factor)}))
                if trial[0] <= best[0]:
                    break
                best, climbed = trial, True
            if climbed:
                break
        self.chains = best[1]

    def _try(self, chains: Chains) -> tuple[float, Chains]:
        trial = self._advance(chains, self._trial_length())
        spread = np.maximum(self.windows[-1].trace.pooled.var(axis=0), 1e-300)
        return float((trial.jumps / spread).min() / trial.work), trial.chains


def _retuned(chains: Chains, **changes: object) -> Chains:
    return replace(chains, sampler=chains.sampler._replace(**changes))  # type: ignore[arg-type]

"""Run the islands, with more particles each time, until they agree or the budget ends."""

import numpy as np

from ridgewalk.diagnostics.convergence import assess
from ridgewalk.geometry.search import refuse_unsolvable
from ridgewalk.posterior.target import Target
from ridgewalk.samplers.budget import Budget
from ridgewalk.samplers.chains import Chains, Trace
from ridgewalk.samplers.learned.mixture import Mixture
from ridgewalk.samplers.result import Run
from ridgewalk.samplers.smc.moves import fit_mixtures, move_globally, move_locally
from ridgewalk.samplers.smc.particles import Particles
from ridgewalk.samplers.state import Outcome
from ridgewalk.samplers.warmup import initial_chains
from ridgewalk.settings import SamplerOptions

KERNEL = SamplerOptions(metric="fisher", dynamics="langevin", damping=1.0)
LEAST_PARTICLES, MOST_PARTICLES = 500, 64_000  # an island
GLOBAL_STEPS, MOST_SWEEPS = 4, 10
# Of a particle with where it stood after resampling, in the parameter that moves least.
LAST_CORRELATION, CORRELATION = 0.1, 0.4
WORST_EVIDENCE_ERROR = 0.5


def run_smc(budget: Budget, target: Target, islands: int, generator: np.random.Generator, ess: int) -> Run:
    count = max(LEAST_PARTICLES, 40 * target.size)
    while True:
        before = budget.spent
        particles, chains = _anneal(budget, target, islands, count, generator)
        convergence = assess(particles.positions)
        converged = particles.power == 1 and bool(convergence.meets(ess).all())
        growth = int(np.clip(np.ceil(1.2 * ess / max(convergence.ess, 1)), 2, 8))
        growth = min(growth, int((1 - budget.spent) / (budget.spent - before)), MOST_PARTICLES // count)
        if converged or growth < 2:
            break
        count *= growth

    findings: dict[str, float] = {"stages": particles.stages, "likelihood_power": particles.power}
    log_evidence, error = particles.evidence()
    if particles.power == 1 and error < WORST_EVIDENCE_ERROR:
        findings |= {"log_evidence": log_evidence, "log_evidence_error": error}
    outcomes = np.zeros((islands, count, len(Outcome)), dtype=np.int64)
    trace = Trace(particles.positions, particles.log_likelihoods + particles.log_priors, outcomes, 1)
    return Run(trace, converged, chains, findings)


def _anneal(
    budget: Budget, target: Target, islands: int, count: int, generator: np.random.Generator
) -> tuple[Particles, Chains]:
    """Raise the likelihood's power from 0 to 1, or as far as the budget allows."""
    workers = budget.workers
    positions = target.coordinates.draw_prior(generator, islands * count)
    likelihoods, priors = workers.densities(target.batches, positions).T.reshape(2, islands, count)
    if not np.isfinite(likelihoods).any(axis=1).all():
        refuse_unsolvable(target, generator)
    ancestors = np.tile(np.arange(count), (islands, 1))
    particles = Particles(
        positions.reshape(islands, count, -1), likelihoods, priors, ancestors, np.zeros(islands)
    )
    chains = initial_chains(KERNEL, positions[:1], generator)

    def sweep(
        particles: Particles, mixtures: list[Mixture], chains: Chains, generator: np.random.Generator
    ) -> tuple[Particles, Chains]:
        for _ in range(GLOBAL_STEPS):
            move_globally(workers, target, particles, mixtures, generator)
        return particles, move_locally(workers, target, particles, chains, generator)

    while particles.power < 1 and (budget.spent < 1 or particles.stages == 0):
        particles.temper(particles.next_power(), generator)
        workers.announce(f"{islands * count} particles at power {particles.power:.2g}")
        start, mixtures = particles.positions.copy(), fit_mixtures(particles)
        for _ in range(MOST_SWEEPS):
            particles, chains = workers.stage(sweep, particles, mixtures, chains, generator)
            spread = 2 * start.var(axis=(0, 1)) + 1e-300
            correlation = 1 - (((particles.positions - start) ** 2).mean(axis=(0, 1)) / spread).min()
            if correlation < (CORRELATION if particles.power < 1 else LAST_CORRELATION) or budget.spent >= 1:
                break
    return particles, chains

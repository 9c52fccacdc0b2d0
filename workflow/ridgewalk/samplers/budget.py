"""How much a run may spend. Both measures are counts, so that a seed fixes the draws."""

from dataclasses import dataclass

from ridgewalk.workers import Workers

# Without `max_solves`: roughly ten minutes of one core, whatever the model's size.
DEFAULT_WORK = 600 * 10**9


@dataclass(frozen=True)
class Budget:
    workers: Workers
    max_solves: int | None

    @property
    def spent(self) -> float:
        """The share used so far."""
        return self.workers.solves / self.max_solves if self.max_solves else self.workers.work / DEFAULT_WORK

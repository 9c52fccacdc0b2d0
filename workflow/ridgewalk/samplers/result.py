"""What a sampler hands back."""

from dataclasses import dataclass, field

from ridgewalk.samplers.chains import Chains, Trace


@dataclass(frozen=True)
class Run:
    trace: Trace  # in the target's coordinates
    converged: bool
    chains: Chains  # as tuned
    findings: dict[str, float] = field(default_factory=dict)  # such as the evidence

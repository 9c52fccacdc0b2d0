"""A model with simulated data, which may come from another model of the same design."""

from dataclasses import replace

from ridgewalk.data import simulate, to_dataset, with_data
from ridgewalk.posterior.target import Target
from ridgewalk.seeds import generator_for
from ridgewalk.study import Study


def fitted_to(model: Study, truth: Study, name: str, seed: int) -> Target:
    """A seed gives every `truth` the same noise."""
    simulated = simulate(truth.problem, truth.solver, truth.points["generative"], generator_for(seed, "data"))
    return Target(replace(with_data(model.problem, to_dataset(simulated)), name=name), model.solver)

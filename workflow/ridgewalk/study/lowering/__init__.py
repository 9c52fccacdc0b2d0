"""From a model as a reader gives it to the one that the engine solves. Both readers end here."""

from ridgewalk.problem import Experiment, Model
from ridgewalk.study.lowering.guards import find_guards
from ridgewalk.study.lowering.overrides import resolve_overrides
from ridgewalk.study.lowering.poles import with_finite_limits, without_nested_fractions
from ridgewalk.study.lowering.scales import find_scales
from ridgewalk.study.lowering.sliding import allow_sliding
from ridgewalk.study.lowering.switches import resolve_switches


def lower(model: Model, experiment: Experiment) -> tuple[Model, Experiment]:
    model, experiment = resolve_overrides(model, experiment)
    model = allow_sliding(without_nested_fractions(resolve_switches(model)))
    return with_finite_limits(find_guards(find_scales(model), experiment)), experiment

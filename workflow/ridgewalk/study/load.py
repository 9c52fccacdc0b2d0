"""Read a study, and check all that can be checked without solving it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ridgewalk.errors import StudyError
from ridgewalk.problem import Problem
from ridgewalk.settings import (
    BUILT_IN_SAMPLERS,
    DEFAULT_SAMPLER,
    NAMED_PAIRS,
    SamplerOptions,
    SamplingOptions,
    SolverOptions,
)
from ridgewalk.study.config import Config, study_name
from ridgewalk.study.document import Document
from ridgewalk.study.equations import Equations
from ridgewalk.study.experiment import read_experiment, table_paths
from ridgewalk.study.faults import Fault, quote, suggest
from ridgewalk.study.fingerprint import fingerprint
from ridgewalk.study.points import check_estimated, check_noise, given_values, read_points
from ridgewalk.study.schema import UNSUPPORTED, StudySpec
from ridgewalk.study.switches import resolve_switches
from ridgewalk.study.validation import validate

NO_OPTIONS = SamplerOptions.model_validate({})


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    path: Path
    problem: Problem
    points: dict[str, np.ndarray]  # the estimated parameters on their natural scale
    values: dict[str, float]  # of the estimated parameters that have one
    simulated: bool
    samplers: dict[str, SamplerOptions]  # those listed
    sampling: SamplingOptions  # what a sampler that is not listed takes
    solver: SolverOptions
    joints: tuple[tuple[str, str], ...]
    files: tuple[Path, ...]  # every table read
    fingerprint: str  # of the Problem, and of the values if the data are simulated from them

    def sampler(self, name: str) -> SamplerOptions:
        """The options of a listed or built-in sampler."""
        if name in self.samplers:
            return self.samplers[name]
        if name not in BUILT_IN_SAMPLERS:
            known = dict.fromkeys([*self.samplers, *BUILT_IN_SAMPLERS])
            raise StudyError(f"{self.path}: unknown sampler {quote(name)}; {suggest(name, known)}")
        return _sampler(name, self.sampling, NO_OPTIONS)


def load_study(path: str | Path, config: Config | None = None) -> Study:
    path = Path(path)
    try:
        name = study_name(path)
    except ValueError as error:
        raise StudyError(str(error)) from None
    document = Document(path)
    try:
        for key in sorted(UNSUPPORTED.keys() & document.content.keys()):
            raise Fault(UNSUPPORTED[key], (key,))
        return _build(name, path, validate(StudySpec, document.content), config or Config())
    except Fault as fault:
        raise document.error(fault) from None


def _build(name: str, path: Path, spec: StudySpec, config: Config) -> Study:
    equations = Equations(spec)
    points = read_points(spec, equations.parameters)
    sampling = config.sampling.model_copy(update=spec.sampling.model_dump(exclude_unset=True))
    samplers = _samplers(spec, sampling, [*points, "map"])
    joints = _joints(spec)
    experiment = read_experiment(equations, path.parent)
    model = equations.model({entry.name: entry.values[0] for entry in experiment.inputs})
    check_noise(model, points)
    problem = Problem(name, *resolve_switches(model, experiment), spec.description, spec.time_unit)
    values = given_values(spec)
    return Study(
        name=name,
        path=path,
        problem=problem,
        points=points,
        values=values,
        simulated=spec.simulate is not None,
        samplers=samplers,
        sampling=sampling,
        solver=config.solver.model_copy(update=spec.solver.model_dump(exclude_unset=True)),
        joints=joints,
        files=tuple(dict.fromkeys(table_paths(spec, path.parent).values())),
        fingerprint=fingerprint(problem, values if spec.simulate else {}),
    )


def _sampler(name: str, sampling: SamplingOptions, own: SamplerOptions) -> SamplerOptions:
    options = sampling.model_dump(exclude_unset=True) | own.model_dump(exclude_unset=True)
    if name in NAMED_PAIRS:
        metric, dynamics = NAMED_PAIRS[name]
        options |= {"metric": own.metric or metric, "dynamics": own.dynamics or dynamics}
    return validate(SamplerOptions, options, ("samplers", name))


def _samplers(spec: StudySpec, sampling: SamplingOptions, starts: list[str]) -> dict[str, SamplerOptions]:
    listed = spec.samplers or {DEFAULT_SAMPLER: NO_OPTIONS}
    spellings = {name: name for name in BUILT_IN_SAMPLERS}
    for name, own in listed.items():
        if name not in BUILT_IN_SAMPLERS and not (own.metric and own.dynamics):
            raise Fault(
                f"{quote(name)} is not built in, so it needs both `metric` and `dynamics`; or "
                f"{suggest(name, BUILT_IN_SAMPLERS)}",
                ("samplers", name),
            )
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise Fault(
                f"only letter case tells it from {quote(other)}; choose another name", ("samplers", name)
            )
        if own.start is not None and own.start not in starts:
            remedy = suggest(own.start, starts)
            if own.start == "generative":
                remedy = "give every estimated parameter a `value`"
            raise Fault(f"the study has no point {quote(own.start)}; {remedy}", ("samplers", name, "start"))
    return {name: _sampler(name, sampling, own) for name, own in listed.items()}


def _joints(spec: StudySpec) -> tuple[tuple[str, str], ...]:
    for index, (first, second) in enumerate(spec.joints):
        for name in (first, second):
            check_estimated(name, spec, ("joints", index))
        if first == second:
            raise Fault("name two different parameters", ("joints", index))
    return tuple(dict.fromkeys((first, second) for first, second in spec.joints))

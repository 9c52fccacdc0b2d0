"""The keys of a study file. docs/study-format.md explains each."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from ridgewalk.priors import AnyPrior
from ridgewalk.settings import SamplerOptions, SamplingOptions, SolverOptions, Strict
from ridgewalk.study import limits
from ridgewalk.study.expressions import KEYWORDS, NAME

UNSUPPORTED = {
    "conditions": "`conditions` are not supported; write one study for each experiment",
    "petab": "`petab` problems are not supported; give `parameters`, `states` and `observables`",
}


def _name(name: str) -> str:
    if name in KEYWORDS:
        raise ValueError(f"`{name}` has a fixed meaning in expressions; choose another name")
    if not re.fullmatch(NAME, name) or len(name) > limits.NAME_LENGTH:
        raise ValueError(
            f"a name has up to {limits.NAME_LENGTH} letters, digits and underscores, and no digit first"
        )
    return name


def _file_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]*", name) or len(name) > limits.NAME_LENGTH:
        raise ValueError(
            f"this name becomes a file's, so use up to {limits.NAME_LENGTH} of A-Z, a-z, 0-9, _, - and ., "
            "with neither of the last two first"
        )
    return name


def _number_as_text(value: Any) -> Any:
    return repr(value) if type(value) in (int, float) else value


def _expression(value: Any) -> Any:
    if isinstance(value, float) and not abs(value) < float("inf"):
        raise ValueError("a number must be finite")
    return _number_as_text(value)


def _bare_value(value: Any) -> Any:
    return {"value": value} if isinstance(value, int | float | str) else value


def _samplers(value: Any) -> Any:
    value = [value] if isinstance(value, str) else value
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        value = dict.fromkeys(value)
    if isinstance(value, dict):
        return {name: {} if options is None else options for name, options in value.items()}
    return value


Name = Annotated[str, AfterValidator(_name)]
FileName = Annotated[str, AfterValidator(_file_name)]
Text = Annotated[str, BeforeValidator(_number_as_text)]
Expression = Annotated[str, BeforeValidator(_expression)]
Time = Annotated[float, Field(ge=0)]
Pair = Annotated[list[str], Field(min_length=2, max_length=2)]


class ParameterSpec(Strict):
    value: float | None = None
    scale: Literal["linear", "log"] = "linear"
    prior: AnyPrior | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.prior is None and self.value is None:
            raise ValueError("give a `prior` to estimate this parameter, or a `value` to fix it")
        if self.prior and self.scale == "log" and self.prior.bounds[0] < 0:
            raise ValueError(
                "`scale: log` needs a prior on positive values; give the prior `lower: 0`, or use "
                "`scale: linear`. A prior describes the parameter itself, never its logarithm"
            )
        return self


class InputSpec(Strict):
    file: Text
    interpolation: Literal["linear", "step"] = "linear"


class StateSpec(Strict):
    initial: Expression
    rate: Expression


class ObservableSpec(Strict):
    formula: Expression
    transform: Literal["none", "log", "log10"] = "none"
    sd: Expression


class CorrelationSpec(Strict):
    observables: Pair
    coefficient: Expression


class Grid(Strict):
    start: Time
    stop: Time
    count: int = Field(ge=1, le=limits.MEASUREMENTS)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.stop < self.start:
            raise ValueError("`stop` must not be before `start`")
        if self.count == 1 and self.stop > self.start:
            raise ValueError("`count` must be at least 2, to include both `start` and `stop`")
        return self


class SimulateSpec(Strict):
    times: Annotated[
        Annotated[list[Time], Field(min_length=1), Tag("list")] | Annotated[Grid, Tag("grid")],
        Discriminator(lambda times: "grid" if isinstance(times, dict | Grid) else "list"),
    ]


class StudySpec(Strict):
    description: Text = ""
    time_unit: Text = ""
    parameters: dict[Name, Annotated[ParameterSpec, BeforeValidator(_bare_value)]]
    inputs: dict[Name, InputSpec] = Field(default={})
    states: dict[Name, StateSpec] = Field(default={}, max_length=limits.STATES)
    definitions: dict[Name, Expression] = Field(default={})
    observables: dict[Name, ObservableSpec] = Field(min_length=1, max_length=limits.OBSERVABLES)
    correlations: list[CorrelationSpec] = Field(default=[])
    data: Text | None = None
    simulate: SimulateSpec | None = None
    perturbations: dict[FileName, dict[str, float]] = Field(default={})
    samplers: Annotated[dict[FileName, SamplerOptions], BeforeValidator(_samplers)] = Field(default={})
    sampling: SamplingOptions = SamplingOptions.model_validate({})
    solver: SolverOptions = SolverOptions.model_validate({})
    joints: list[Pair] = Field(default=[])

    @model_validator(mode="before")
    @classmethod
    def _skip_empty_sections(cls, content: dict[str, Any]) -> dict[str, Any]:
        return {
            key: value for key, value in content.items() if value is not None or key not in cls.model_fields
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.data is None) == (self.simulate is None):
            raise ValueError("give exactly one of `data` (a table) and `simulate` (the times to simulate at)")
        return self

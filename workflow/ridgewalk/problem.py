"""The one description of an inference problem: every front end builds it, and the engine reads only it.

Expressions are SymEngine's, with definitions and constants already substituted. `abs`, `min` and `max`
are written as `Piecewise`, whose last condition is always true.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from symengine import Basic, Symbol

from ridgewalk.priors import Prior

TIME = Symbol("time")
# The middle of the stretch being integrated. Conditions on time read it, so that a stage that lands
# exactly on a switch still takes the branch of its own stretch.
MIDPOINT = Symbol("time.midpoint")

type Transform = Literal["none", "log", "log10"]
type Scale = Literal["linear", "log"]


@dataclass(frozen=True)
class Parameter:
    """An estimated parameter."""

    name: str
    symbol: Symbol
    prior: Prior
    scale: Scale


@dataclass(frozen=True)
class State:
    name: str
    symbol: Symbol
    initial: Basic  # of the parameters alone
    rate: Basic


@dataclass(frozen=True)
class Switch:
    """A time that depends on estimated parameters, at which a rate changes its branch."""

    time: Basic
    passed: Symbol  # 0 before `time` and 1 after; the rates test it in place of the time


@dataclass(frozen=True)
class Observable:
    name: str
    formula: Basic
    transform: Transform
    sd: Basic


@dataclass(frozen=True)
class Correlation:
    """The correlation of two observables' noise, as an expression of the parameters."""

    first: int
    second: int
    coefficient: Basic


@dataclass(frozen=True)
class Model:
    """The equations, which every experiment shares."""

    parameters: tuple[Parameter, ...]
    states: tuple[State, ...]
    observables: tuple[Observable, ...]
    inputs: tuple[Symbol, ...] = ()
    covariates: tuple[Symbol, ...] = ()  # further columns of the measurements, under the symbols' names
    switches: tuple[Switch, ...] = ()
    correlations: tuple[Correlation, ...] = ()


@dataclass(frozen=True, eq=False)
class Input:
    """A measured function of time. Its knots rise strictly, and cover time 0 to the last measurement."""

    name: str
    times: np.ndarray
    values: np.ndarray
    interpolation: Literal["linear", "step"]


@dataclass(frozen=True, eq=False)
class Experiment:
    """One solve of the model from time 0, and what was measured along it.

    `measurements` has the columns `time`, `observable` (an index into the model's), `value`, `group`
    and one for each covariate. Rows of one group were measured together, at one time and with no
    observable twice, so their noise may be correlated. Rows are sorted by time, group and observable.
    `value` is NaN until the data are simulated.
    """

    measurements: pd.DataFrame
    inputs: tuple[Input, ...] = ()  # in the order of the model's
    stops: tuple[float, ...] = ()  # fixed times, besides the inputs' knots, that no step may cross


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    model: Model
    experiment: Experiment
    description: str = ""
    time_unit: str = ""

    @property
    def parameter_names(self) -> list[str]:
        return [parameter.name for parameter in self.model.parameters]

"""What the tables of either version of PEtab say, in terms of ids."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import libsbml
import pandas as pd
from pydantic import ValidationError
from symengine import Basic, Symbol

from ridgewalk import priors
from ridgewalk.problem import Noise, Parameter, Scale, Transform
from ridgewalk.study.faults import Fault, quote

type Course = list[tuple[float, dict[Symbol, Basic]]]  # from each time on, what is set; -inf equilibrates


@dataclass(frozen=True)
class Readout:
    formula: Basic
    spread: Basic
    transform: Transform
    noise: Noise
    placeholders: tuple[Sequence[Symbol], Sequence[Symbol]]  # of the formula, and of the noise


@dataclass(frozen=True)
class Tables:
    version: int
    document: libsbml.SBMLDocument
    estimated: list[Parameter]
    nominal: Mapping[str, float]  # of every parameter in the table; NaN if none is given
    courses: Mapping[str, Course]
    readouts: Mapping[str, Readout]
    # With the columns `course`, `readout`, `time`, `value`, and `overrides`: a pair of tuples of formulas.
    measurements: pd.DataFrame
    aliases: Mapping[Symbol, Symbol]


def estimated_parameter(
    name: str, kind: str, arguments: Sequence[float], lower: float, upper: float, scale: Scale = "linear"
) -> Parameter:
    """`kind` and `arguments` are those of a prior in version 2. The bounds truncate it."""
    if scale == "log" and not lower > 0:
        raise Fault(f"the parameter {quote(name)} has a logarithmic scale, so it needs a lowerBound above 0")
    try:
        family, named = _family(kind, *arguments)
        if family in (priors.Uniform, priors.LogUniform):
            lower, upper = max(lower, arguments[0]), min(upper, arguments[1])
        return Parameter(name, Symbol(name), family(lower=lower, upper=upper, **named), scale)
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
    except (ValueError, OverflowError) as error:
        cause = str(error)
    raise Fault(
        f"the parameter {quote(name)} has no proper {kind} prior from {lower:g} to {upper:g}: {cause}"
    )


def _family(kind: str, *arguments: float) -> tuple[type[priors.Prior], dict[str, Any]]:
    match (kind, *arguments):
        case ("uniform", _, _):
            return priors.Uniform, {}
        case ("log-uniform", _, _):
            return priors.LogUniform, {}
        case ("normal", float(mean), sd):
            return priors.Normal, {"mean": mean, "sd": sd}
        case ("log-normal", float(mean), sd):
            return priors.LogNormal, {"median": math.exp(mean), "sigma": sd}
        case ("laplace" | "cauchy", location, scale):
            return priors.Laplace if kind == "laplace" else priors.Cauchy, {
                "location": location,
                "scale": scale,
            }
        case ("log-laplace", float(location), scale):
            return priors.LogLaplace, {"median": math.exp(location), "scale": scale}
        case ("gamma", shape, scale):
            return priors.Gamma, {"shape": shape, "scale": scale}
        case ("chisquare", float(df)):
            return priors.Gamma, {"shape": df / 2, "scale": 2}
        case ("exponential", scale):
            return priors.Gamma, {"shape": 1, "scale": scale}
        case ("rayleigh", scale):
            return priors.Rayleigh, {"scale": scale}
    raise ValueError(f"PEtab has no such prior of {len(arguments)} parameters")


def check_unique(names: Sequence[str], what: str) -> None:
    index = pd.Index(names)
    for name in index[index.duplicated()][:1]:
        raise Fault(f"the {what} {quote(name)} is given twice")

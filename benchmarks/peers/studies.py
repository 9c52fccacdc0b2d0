"""Turns the three study files into a study without `value`s for ridgewalk and a Problem for the peers."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from problems import Problem
from reference import solve_tightly
from ruamel.yaml import YAML
from scipy import stats

DATA_SEED = 2011
PRIOR_DRAWS = 500


def prepare(name: str, shared: Path, folder: Path, seed: int) -> Problem:
    """Write `folder`/`name`.yaml, and return the same posterior as a Problem."""
    source = shared / "studies" / name
    yaml = YAML(typ="safe")
    yaml.sort_base_mapping_type_on_output = False
    study = yaml.load(source / f"{name}.yaml")
    for table in study.get("inputs", {}).values():
        table["file"] = str((source / table["file"]).resolve())
    if "simulate" in study:
        study["data"] = str(folder / f"{name}.csv")
        simulate(name, study).to_csv(study["data"])
        del study["simulate"]
    study["data"] = str((source / study["data"]).resolve())
    study.pop("perturbations", None)  # they are changes to the `value`s
    for parameter in study["parameters"].values():
        parameter.pop("value", None)
    yaml.dump(study, folder / f"{name}.yaml")

    data = pd.read_csv(study["data"])
    if "observable" in data:
        data = data.pivot(index="time", columns="observable", values="value").reset_index()
    return as_problem(name, study, data.set_index("time"), seed)


def simulate(name: str, study: dict) -> pd.DataFrame:
    """Noisy observations of the states themselves, as in the FitzHugh-Nagumo study."""
    span = study["simulate"]["times"]
    times = pd.Index(np.linspace(span["start"], span["stop"], span["count"]), name="time")
    data = pd.DataFrame(0.0, index=times, columns=list(study["observables"]))
    problem = as_problem(name, study, data, DATA_SEED)
    values = [study["parameters"][parameter]["value"] for parameter in problem.dynamic]
    states = solve_tightly(problem, np.array(problem.initials, dtype=float), np.array(values))
    means = states[[problem.states.index(formula) for formula in problem.formulas]].T
    return data + np.random.default_rng(DATA_SEED).normal(means, np.array(problem.sds, dtype=float))


def as_problem(name: str, study: dict, data: pd.DataFrame, seed: int) -> Problem:
    def expressions(section: str, key: str) -> list[str]:
        texts = [str(entry[key]) for entry in study[section].values()]
        for defined, meaning in study.get("definitions", {}).items():
            texts = [re.sub(rf"\b{defined}\b", f"({meaning})", text) for text in texts]
        return texts

    terms, priors = zip(*(prior(x, entry["prior"]) for x, entry in study["parameters"].items()), strict=True)
    tables = {key: pd.read_csv(entry["file"]) for key, entry in study.get("inputs", {}).items()}
    rates = expressions("states", "rate")
    (transform,) = {entry.get("transform") for entry in study["observables"].values()}
    generator = np.random.default_rng(seed)
    return Problem(
        name=name,
        parameters=list(study["parameters"]),
        log_prior=" + ".join(terms),
        states=list(study["states"]),
        initials=expressions("states", "initial"),
        rates=rates,
        dynamic=[x for x in study["parameters"] if re.search(rf"\b{x}\b", " ".join(rates))],
        inputs={key: table[key].tolist() for key, table in tables.items()},
        knots=sorted({time for table in tables.values() for time in table["time"]}),
        formulas=expressions("observables", "formula"),
        sds=expressions("observables", "sd"),
        log_transform=transform == "log",
        times=data.index.astype(float).tolist(),
        observed=data[list(study["observables"])].to_numpy().tolist(),
        prior_draws=np.log([each.rvs(PRIOR_DRAWS, random_state=generator) for each in priors]).T.tolist(),
    )


def prior(x: str, settings: dict) -> tuple[str, stats.rv_continuous]:
    """The log density of log(x) as an expression in x, and the distribution of x."""
    match settings:
        case {"type": "lognormal", "median": median, "sigma": sigma}:
            return f"(-0.5)*(log({x}/{median})/{sigma})^2", stats.lognorm(sigma, scale=median)
        case {"type": "normal", "mean": mean, "sd": sd, "lower": 0}:
            return f"log({x}) - 0.5*(({x} - {mean})/{sd})^2", stats.truncnorm(-mean / sd, np.inf, mean, sd)
        case {"type": "gamma", "shape": shape, "scale": scale}:
            return f"{shape}*log({x}) - {x}/{scale}", stats.gamma(shape, scale=scale)
    raise ValueError(f"The benchmark has no prior like that of {x}: {settings}")

"""Load the studies, and say what each rule depends on."""

import json
import re
import sys

from ridgewalk.errors import StudyError
from ridgewalk.settings import BUILT_IN_SAMPLERS
from ridgewalk.sources import source_digest
from ridgewalk.study import load_config, load_study

try:
    CONFIG = load_config(config)
    STUDIES = {study.name: study for study in (load_study(path, CONFIG) for path in CONFIG.studies)}
except StudyError as error:
    sys.exit(f"Error: {error}")

SCRIPTS = Path(workflow.current_basedir.get_path_or_uri(secret_free=True)).parent / "scripts"
STUDY = Path(CONFIG.results) / "{study}"
LOGS = STUDY / "logs"
PYTHON = sys.executable

# `script:` fails where the interpreter's path has a space.
RUN = (
    "{PYTHON:q} -P {SCRIPTS:q}/{rule}.py {params.settings:q} "
    "--input {input:q} --output {output:q} --log {log:q} --threads {threads}"
)


wildcard_constraints:
    study="|".join(map(re.escape, STUDIES)),
    point="|".join({re.escape(point) for s in STUDIES.values() for point in (*s.points, "map")}),
    sampler="|".join({re.escape(name) for s in STUDIES.values() for name in (*s.samplers, *BUILT_IN_SAMPLERS)}),


def settings(script, uses=lambda study, wildcards: {}):
    """A rule's `params`: all that its result depends on besides its inputs, so that only a change reruns it."""

    def describe(wildcards):
        study = STUDIES[wildcards.study]
        code = source_digest(SCRIPTS / f"{script}.py")
        return json.dumps({**wildcards, "code": code, **uses(study, wildcards)}, sort_keys=True)

    return describe


def model(study, *points):
    """What a rule that solves the model uses, with those of the named points that the study has."""
    return {
        "path": str(study.path),
        "fingerprint": study.fingerprint,
        "time_unit": study.problem.time_unit,
        "seed": CONFIG.seed,
        "solver": study.solver.model_dump(),
        "points": {name: study.points[name].tolist() for name in points if name in study.points},
    }


def data_uses(study, wildcards):
    return model(study, *["generative"] * study.simulated) | {"simulated": study.simulated}


def geometry_uses(study, wildcards):
    if wildcards.point not in points_of(study):
        sys.exit(f"Error: {study.path} has no point {wildcards.point}. It has {', '.join(points_of(study))}.")
    return model(study, "generative" if wildcards.point == "map" else wildcards.point)


def posterior_uses(study, wildcards):
    options = study.sampler(wildcards.sampler)
    return model(study, "generative", options.start) | {"options": options.model_dump()}


def points_of(study):
    return [*study.points, "map"]


def each_study(patterns):
    return expand(patterns, study=STUDIES)


def each_point(patterns):
    return [path for s in STUDIES.values() for path in expand(patterns, study=s.name, point=points_of(s))]


def each_sampler(patterns):
    return [path for s in STUDIES.values() for path in expand(patterns, study=s.name, sampler=s.samplers)]


def geometries(wildcards):
    return expand(rules.geometry.output, study=wildcards.study, point=points_of(STUDIES[wildcards.study]))


def posteriors(wildcards):
    return expand(rules.posterior.output, study=wildcards.study, sampler=STUDIES[wildcards.study].samplers)

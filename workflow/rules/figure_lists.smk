"""Which figures and demonstrations each study gets."""

AT_ANY_POINT = ["fit_{point}", "sensitivities_{point}", "information_{point}"]
OF_STATES = ["states_{point}", "state_sensitivities_{point}"]
WITH_STATES = [name for name, study in STUDIES.items() if study.problem.model.states]

# For each study: the two parameters that move, and the points that each demonstration starts from.
DEMONSTRATIONS = {
    "decay": (["k1", "x_init"], {"walk": ["generative"], "adaptation": ["generative", "far"]}),
    "normal": (["mu", "sigma"], {"trajectories": ["generative", "far"]}),
    "banana": (["t1", "t2"], {"metric_field": ["generative"], "trajectories": ["generative", "generative"]}),
}


def figures(*stems):
    return [STUDY / "figures" / f"{stem}.{suffix}" for stem in stems for suffix in ("pdf", "png")]


def one_of(names):
    """A constraint on a wildcard. With no names, nothing matches it."""
    return "|".join(map(re.escape, names)) or "(?!)"


def sampler_figures_uses(study, wildcards):
    return {"joints": study.joints, "truth": study.points["generative"].tolist() if study.simulated else None}


def study_figures(study):
    at_a_point = rules.point_figures if study.name in WITH_STATES else rules.stateless_point_figures
    return [
        *expand(at_a_point.output, study=study.name, point=points_of(study)),
        *expand(rules.side_by_side_figures.output, study=study.name),
        *expand(rules.sampler_figures.output, study=study.name, sampler=study.samplers),
        *answer_figures(study),
    ]


def answer_figures(study):
    predictive = rules.predictive_figures if study.name in WITH_STATES else rules.stateless_predictive_figures
    drawing = [predictive, rules.identifiability_figure, rules.next_measurement_figure]
    return [path for each in drawing for path in expand(each.output, study=study.name)]


def is_built_in(study):
    return study.path.resolve().is_relative_to((SCRIPTS.parent / "studies").resolve())


def demonstrations_of(study):
    """A user's study that shares a name gets none, except the walk for a decay with the same parameters."""
    free, starts = DEMONSTRATIONS.get(study.name, ([], {}))
    if not set(free) <= set(study.problem.parameter_names):
        return []
    offered = [name for name in starts if is_built_in(study) or name == "walk"]
    return [name for name in offered if set(starts[name]) <= set(study.points)]


def demonstration_uses(study, wildcards):
    if wildcards.demonstration not in demonstrations_of(study):
        sys.exit(f"Error: {study.path} has no demonstration {wildcards.demonstration}. See docs/figures.md.")
    free, starts = DEMONSTRATIONS[study.name]
    points = starts[wildcards.demonstration]
    return model(study, *points) | {"free": free, "starts": points, "built_in": is_built_in(study)}


def demonstration_figures(study):
    return [
        *expand(rules.demonstration_figure.output, study=study.name, demonstration=demonstrations_of(study)),
        *expand(rules.comparison_figure.output, study=[study.name] if len(study.samplers) > 1 else []),
    ]

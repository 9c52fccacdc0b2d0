"""Demonstrations of the method, on the built-in studies, and the comparison of any study's samplers."""

# For each study: the two parameters that move, and the points that each demonstration starts from.
DEMONSTRATIONS = {
    "decay": (["k1", "x_init"], {"walk": ["generative"], "adaptation": ["generative", "far"]}),
    "normal": (["mu", "sigma"], {"trajectories": ["generative", "far"]}),
    "banana": (["t1", "t2"], {"metric_field": ["generative"], "trajectories": ["generative", "generative"]}),
}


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


wildcard_constraints:
    demonstration=one_of(name for _, starts in DEMONSTRATIONS.values() for name in starts),


rule demonstration:
    """Short chains and a grid of the posterior, for one figure of the method."""
    input:
        rules.data.output,
    output:
        STUDY / "demonstrations" / "{demonstration}.nc",
    log:
        LOGS / "demonstration_{demonstration}.log",
    params:
        settings=settings("demonstration", demonstration_uses),
    shell:
        RUN


rule demonstration_figure:
    """Draw one demonstration."""
    input:
        rules.demonstration.output,
    output:
        figures("{demonstration}"),
    log:
        LOGS / "demonstration_figure_{demonstration}.log",
    params:
        settings=settings("demonstration_figure"),
    shell:
        RUN


rule tails:
    """The share of each run's draws under the reference's 5% and 95% quantiles."""
    input:
        rules.reference.output,
        posteriors,
    output:
        STUDY / "tails.csv",
    log:
        LOGS / "tails.log",
    params:
        settings=settings("tails"),
    shell:
        RUN


rule comparison_figure:
    """The samplers' efficiency, and their error in the tails."""
    input:
        rules.diagnostics.output[1],
        rules.tails.output,
        rules.reference.output,
    output:
        figures("comparison"),
    log:
        LOGS / "comparison_figure.log",
    params:
        settings=settings("comparison_figure"),
    shell:
        RUN


def demonstration_figures(study):
    return [
        *expand(rules.demonstration_figure.output, study=study.name, demonstration=demonstrations_of(study)),
        *expand(rules.comparison_figure.output, study=[study.name] if len(study.samplers) > 1 else []),
    ]

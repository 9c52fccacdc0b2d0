"""Figures for any study. A job draws several, as its imports cost as much as the drawing."""

AT_ANY_POINT = ["fit_{point}", "sensitivities_{point}", "information_{point}"]
OF_STATES = ["states_{point}", "state_sensitivities_{point}"]
WITH_STATES = [name for name, study in STUDIES.items() if study.problem.model.states]


def figures(*stems):
    return [STUDY / "figures" / f"{stem}.{suffix}" for stem in stems for suffix in ("pdf", "png")]


def one_of(names):
    """A constraint on a wildcard. With no names, nothing matches it."""
    return "|".join(map(re.escape, names)) or "(?!)"


def sampler_figures_uses(study, wildcards):
    return {"joints": study.joints, "truth": study.points["generative"].tolist() if study.simulated else None}


rule point_figures:
    """The fit, the states, the sensitivities and the Fisher information at one point."""
    input:
        rules.data.output,
        rules.geometry.output,
    output:
        figures(*AT_ANY_POINT, *OF_STATES),
    log:
        LOGS / "point_figures_{point}.log",
    wildcard_constraints:
        study=one_of(WITH_STATES),
    params:
        settings=settings("point_figures"),
    shell:
        RUN.replace("{rule}", "point_figures")


use rule point_figures as stateless_point_figures with:
    output:
        figures(*AT_ANY_POINT),
    wildcard_constraints:
        study=one_of(name for name in STUDIES if name not in WITH_STATES),


rule side_by_side_figures:
    """The Fisher information, its spectrum, its inverse and the correlations at all the points."""
    input:
        geometries,
    output:
        figures("fim", "eigen", "inverse", "correlation"),
    log:
        LOGS / "side_by_side_figures.log",
    params:
        settings=settings("side_by_side_figures"),
    shell:
        RUN


rule sampler_figures:
    """One run's joint posteriors, traces and autocorrelation."""
    input:
        rules.posterior.output,
    output:
        figures("joints_{sampler}", "traces_{sampler}", "autocorrelation_{sampler}"),
    log:
        LOGS / "sampler_figures_{sampler}.log",
    params:
        settings=settings("sampler_figures", sampler_figures_uses),
    shell:
        RUN


def study_figures(study):
    at_a_point = rules.point_figures if study.name in WITH_STATES else rules.stateless_point_figures
    return [
        *expand(at_a_point.output, study=study.name, point=points_of(study)),
        *expand(rules.side_by_side_figures.output, study=study.name),
        *expand(rules.sampler_figures.output, study=study.name, sampler=study.samplers),
    ]

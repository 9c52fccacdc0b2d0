"""Figures for any study. A job draws several, as its imports cost as much as the drawing."""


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
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN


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
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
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
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN

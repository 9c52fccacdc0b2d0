"""Approximate Bayesian computation. The default run leaves it out."""

SUMMARIES = ["score", "raw", "moments"]


wildcard_constraints:
    summaries=one_of(SUMMARIES),


rule abc:
    """ABC-SMC with one kind of summary, scaled at the posterior's mode."""
    input:
        rules.data.output,
        expand(rules.geometry.output, point="map", allow_missing=True),
    output:
        STUDY / "abc" / "{summaries}.nc",
    log:
        LOGS / "abc_{summaries}.log",
    params:
        settings=settings("abc_posterior", lambda study, wildcards: model(study) | {"simulations": study.sampling.max_solves}),
    threads: 2
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule abc_comparison:
    """Each summary's posterior beside the exact one, as a table and a figure."""
    input:
        expand(rules.abc.output, summaries=SUMMARIES, allow_missing=True),
        leading_posteriors,
    output:
        STUDY / "abc" / "comparison.csv",
        figures("abc"),
    log:
        LOGS / "abc_comparison.log",
    params:
        settings=settings("abc_comparison", lambda study, wildcards: {"kinds": len(SUMMARIES)}),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN

rule posterior:
    """One sampler's run, with its chains on the job's threads."""
    input:
        rules.data.output,
    output:
        STUDY / "posterior" / "{sampler}.nc",
    log:
        LOGS / "posterior_{sampler}.log",
    params:
        settings=settings("posterior", posterior_uses),
    threads: 4
    shell:
        RUN


rule reference:
    """Quantiles by importance sampling, against which the samplers' tails are judged."""
    input:
        rules.data.output,
    output:
        STUDY / "reference.nc",
    log:
        LOGS / "reference.log",
    params:
        settings=settings("reference", lambda study, wildcards: model(study, "generative")),
    shell:
        RUN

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

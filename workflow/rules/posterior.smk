rule sampling:
    """One sampler's run, with its chains on the job's threads. Its checkpoint lies beside its output."""
    input:
        rules.data.output,
        guard("sampling"),
    output:
        temp(STUDY / "checkpoints" / "{sampler}.nc"),
    log:
        LOGS / "posterior_{sampler}.log",
    params:
        settings=settings("posterior", posterior_uses),
    threads: sampling_threads
    priority: 1  # the longest jobs start first, and the figures fill the gaps
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule posterior:
    """Snakemake deletes a job's output before it starts, so the old draws wait here until new ones exist."""
    input:
        rules.sampling.output,
        guard("posterior"),
    output:
        STUDY / "posterior" / "{sampler}.nc",
    log:
        LOGS / "copy_{sampler}.log",
    params:
        settings=settings("posterior", posterior_uses),
    localrule: True
    priority: 2
    conda:
        ENVIRONMENT
    shell:
        "cp {input:q} {output:q} 2> {log:q}"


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
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    conda:
        ENVIRONMENT
    shell:
        RUN

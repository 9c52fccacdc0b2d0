rule geometry:
    """The Fisher information, its spectrum and the sensitivities at one point."""
    input:
        rules.data.output,
        guard("geometry"),
    output:
        STUDY / "geometry" / "{point}.nc",
    log:
        LOGS / "geometry_{point}.log",
    params:
        settings=settings("geometry", geometry_uses),
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule connection:
    """The metric's derivatives and the Christoffel symbols at one point."""
    input:
        rules.data.output,
        rules.geometry.output,
    output:
        STUDY / "connection" / "{point}.nc",
    log:
        LOGS / "connection_{point}.log",
    params:
        settings=settings("connection", lambda study, wildcards: model(study)),
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    conda:
        ENVIRONMENT
    shell:
        RUN

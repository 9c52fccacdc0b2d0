"""What the data determine."""


rule identifiability:
    """A verdict on each parameter, from the FIM's null directions and the profile likelihoods."""
    input:
        rules.data.output,
        STUDY / "geometry" / "map.nc",
    output:
        STUDY / "identifiability.nc",
        STUDY / "identifiability.csv",
    log:
        LOGS / "identifiability.log",
    params:
        settings=settings("identifiability", lambda study, wildcards: model(study, "generative")),
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule identifiability_figure:
    """The profile likelihoods."""
    input:
        STUDY / "identifiability.nc",
    output:
        figures("profiles"),
    log:
        LOGS / "identifiability_figure.log",
    params:
        settings=settings("identifiability_figure"),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN

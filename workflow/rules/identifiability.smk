"""What the data determine."""


rule profiles:
    """The FIM's null directions and the profile likelihoods."""
    input:
        rules.data.output,
        STUDY / "geometry" / "map.nc",
    output:
        STUDY / "profiles.nc",
    log:
        LOGS / "profiles.log",
    params:
        settings=settings("profiles", lambda study, wildcards: model(study, "generative")),
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule identifiability:
    """A verdict on each parameter. Where there are draws, they check it and give the prior's share and the modes."""
    input:
        rules.data.output,
        rules.profiles.output,
        posteriors_at_hand,
    output:
        STUDY / "identifiability.nc",
        STUDY / "identifiability.csv",
        STUDY / "modes.csv",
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
        rules.identifiability.output[0],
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

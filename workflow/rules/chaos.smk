"""Bifurcation and chaos. The default run leaves them out."""

CHAOS = Path(CONFIG.results) / "chaos"
CHAOS_STUDIES = {name: SCRIPTS.parent / "studies" / name / f"{name}.yaml" for name in ("hopf", "lorenz")}
RECOVERY = {"horizons": [2, 4, 6, 8, 10, 12, 14, 16, 20, 24], "work": 3e9}


wildcard_constraints:
    along=one_of(["time", *(name for study in STUDIES.values() for name in study.problem.parameter_names)]),
    replicate=r"\d+",


rule spectrum:
    """The FIM's eigenvalues along a parameter or, for `time`, against the data's horizon."""
    input:
        rules.data.output,
        lambda wildcards: expand(
            rules.geometry.output,
            study=wildcards.study,
            point="generative" if "generative" in STUDIES[wildcards.study].points else "map",
        ),
    output:
        STUDY / "spectra" / "{along}.nc",
    log:
        LOGS / "spectrum_{along}.log",
    params:
        settings=settings("spectrum", lambda study, wildcards: model(study)),
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule spectrum_figure:
    """Draw one such spectrum."""
    input:
        rules.spectrum.output,
    output:
        figures("spectrum_{along}"),
    log:
        LOGS / "spectrum_figure_{along}.log",
    params:
        settings=settings("spectrum_figure"),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule chaos_spectra:
    """The spectrum across a Hopf bifurcation, and its growth in the Lorenz system."""
    input:
        *CHAOS_STUDIES.values(),
    output:
        expand(CHAOS / "{name}.nc", name=["hopf", "growth_near", "growth_far"]),
    log:
        CHAOS / "logs" / "spectra.log",
    params:
        settings=lambda wildcards: Settings("chaos_spectra", {"seed": CONFIG.seed}),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule chaos_spectra_figures:
    """Draw them."""
    input:
        rules.chaos_spectra.output,
    output:
        expand(CHAOS / "figures" / "{name}.{suffix}", name=["hopf", "growth"], suffix=["pdf", "png"]),
    log:
        CHAOS / "logs" / "spectra_figures.log",
    params:
        settings=lambda wildcards: Settings("chaos_spectra_figures", {}),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule recovery:
    """Three samplers on one simulated record of the Lorenz system, cut at each horizon."""
    input:
        CHAOS_STUDIES["lorenz"],
    output:
        CHAOS / "recovery_{replicate}.nc",
    log:
        CHAOS / "logs" / "recovery_{replicate}.log",
    params:
        settings=lambda wildcards: Settings("recovery", {**wildcards, **RECOVERY, "study": "lorenz", "seed": CONFIG.seed}),
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule recovery_figure:
    """Draw how far each sampler got."""
    input:
        expand(rules.recovery.output, replicate=range(3)),
    output:
        expand(CHAOS / "figures" / "recovery.{suffix}", suffix=["pdf", "png"]),
    log:
        CHAOS / "logs" / "recovery_figure.log",
    params:
        settings=lambda wildcards: Settings("recovery_figure", {}),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN

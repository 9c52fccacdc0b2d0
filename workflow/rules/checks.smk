"""Checks of the samplers themselves. They are slow, so the default run leaves them out."""


rule calibration:
    """Simulation-based calibration of one sampler on one study's design."""
    input:
        rules.data.output,
    output:
        STUDY / "calibration" / "{sampler}.nc",
    log:
        LOGS / "calibration_{sampler}.log",
    params:
        settings=settings("calibration", posterior_uses),
    threads: 4
    resources:
        mem_mb=growing(4000),
        runtime=growing(240),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule calibration_figure:
    """The rank histograms of one calibration."""
    input:
        rules.calibration.output,
    output:
        figures("calibration_{sampler}"),
    log:
        LOGS / "calibration_figure_{sampler}.log",
    params:
        settings=settings("calibration_figure"),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule published_table:
    """Girolami and Calderhead's table for FitzHugh-Nagumo, ours beside theirs."""
    input:
        SCRIPTS.parent / "studies" / "fitzhugh_nagumo" / "fitzhugh_nagumo.yaml",
    output:
        Path(CONFIG.results) / "published" / "fitzhugh_nagumo.csv",
    log:
        Path(CONFIG.results) / "published" / "fitzhugh_nagumo.log",
    params:
        settings=lambda wildcards: Settings("published_table", {"seed": CONFIG.seed}),
    threads: 2
    resources:
        mem_mb=growing(4000),
        runtime=growing(120),
    conda:
        ENVIRONMENT
    shell:
        RUN

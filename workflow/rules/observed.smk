"""The observed information, and its proxy. The default run leaves them out."""

OBSERVED = Path(CONFIG.results) / "observed"
OBSERVED_SETTINGS = {"seed": CONFIG.seed, "sampling": CONFIG.sampling.model_dump()}


rule climbs:
    """The natural-gradient optimiser under each metric: its paths, their summary and the best point."""
    input:
        rules.data.output,
    output:
        STUDY / "climbs.nc",
        STUDY / "climbs.csv",
        STUDY / "optimum.csv",
    log:
        LOGS / "climbs.log",
    params:
        settings=settings("climbs", lambda study, wildcards: model(study, "generative")),
    threads: 4
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule climbs_figure:
    """How fast the climbs under each metric arrive."""
    input:
        rules.climbs.output[0],
    output:
        figures("climbs"),
    log:
        LOGS / "climbs_figure.log",
    params:
        settings=settings("observed_figures"),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule metrics:
    """The walk and simplified MMALA under the expected information, the observed one and its proxy."""
    input:
        rules.data.output,
    output:
        STUDY / "metrics.csv",
    log:
        LOGS / "metrics.log",
    params:
        settings=settings(
            "metrics",
            lambda study, wildcards: model(study, "generative") | {"sampling": study.sampling.model_dump()},
        ),
    threads: 4
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule metrics_figure:
    """Each metric's efficiency, and its error in the tails."""
    input:
        rules.metrics.output,
    output:
        figures("metrics"),
    log:
        LOGS / "metrics_figure.log",
    params:
        settings=settings("observed_figures"),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule misspecified:
    """Both comparisons for logistic growth, on its own data and on those of a culture that declines."""
    input:
        SCRIPTS.parent / "studies" / "growth" / "growth.yaml",
        SCRIPTS.parent / "studies" / "growth" / "growth_and_decline.yaml",
    output:
        OBSERVED / "misspecified_metrics.csv",
        OBSERVED / "misspecified_climbs.csv",
        OBSERVED / "well_specified_climbs.nc",
        OBSERVED / "misspecified_climbs.nc",
    log:
        OBSERVED / "logs" / "misspecified.log",
    params:
        settings=lambda wildcards: Settings("misspecified", OBSERVED_SETTINGS),
    threads: 2
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule misspecified_figures:
    """The well specified and the misspecified case, one above the other."""
    input:
        rules.misspecified.output[0],
        rules.misspecified.output[2:],
    output:
        multiext(str(OBSERVED / "figures" / "misspecified_metrics"), ".pdf", ".png"),
        multiext(str(OBSERVED / "figures" / "misspecified_climbs"), ".pdf", ".png"),
    log:
        OBSERVED / "logs" / "misspecified_figures.log",
    params:
        settings=lambda wildcards: Settings("observed_figures", {}),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule proxy:
    """The proxy on a normal posterior, beside the exact observed information."""
    input:
        SCRIPTS.parent / "studies" / "polynomial" / "polynomial.yaml",
    output:
        OBSERVED / "proxy.csv",
        OBSERVED / "proxy.nc",
    log:
        OBSERVED / "logs" / "proxy.log",
    params:
        settings=lambda wildcards: Settings("proxy", OBSERVED_SETTINGS),
    threads: 2
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule proxy_figure:
    """The proxy's convergence, cost and ESS."""
    input:
        rules.proxy.output,
    output:
        multiext(str(OBSERVED / "figures" / "proxy"), ".pdf", ".png"),
    log:
        OBSERVED / "logs" / "proxy_figure.log",
    params:
        settings=lambda wildcards: Settings("observed_figures", {}),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN

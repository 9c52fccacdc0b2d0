rule diagnostics:
    """Estimates with their diagnostics, and the samplers side by side."""
    input:
        posteriors,
    output:
        STUDY / "summary.csv",
        STUDY / "comparison.csv",
    log:
        LOGS / "diagnostics.log",
    params:
        settings=settings("diagnostics"),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN

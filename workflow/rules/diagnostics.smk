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
    shell:
        RUN

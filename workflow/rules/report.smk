rule report:
    """One self-contained page: the verdicts, then all that they rest on."""
    input:
        leading_posteriors,
        rules.diagnostics.output,
        rules.identifiability.output,
        rules.predictive.output[0],
        lambda wildcards: expand(rules.predictive.output[0], study=RIVALS[wildcards.study]),
        rules.next_measurement.output[0],
        report_figures,
    output:
        STUDY / "report.html",
    log:
        LOGS / "report.log",
    params:
        settings=settings("report", report_uses),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN

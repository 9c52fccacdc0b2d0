"""What to measure next."""


rule next_measurement:
    """The candidate measurements, ranked by the information that they would add."""
    input:
        rules.data.output,
        leading_posteriors,
    output:
        STUDY / "next_measurement.nc",
        STUDY / "next_measurement.csv",
    log:
        LOGS / "next_measurement.log",
    params:
        settings=settings("next_measurement", OUTLOOK_USES),
    resources:
        mem_mb=growing(4000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN


rule next_measurement_figure:
    """The best candidates, and each observable's information in time."""
    input:
        rules.next_measurement.output[0],
    output:
        figures("next_measurement"),
    log:
        LOGS / "next_measurement_figure.log",
    params:
        settings=settings("next_measurement_figure"),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN

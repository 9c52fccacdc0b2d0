rule data:
    """Read a study's observations, or simulate them."""
    input:
        guard("data"),
    output:
        STUDY / "data.nc",
    log:
        LOGS / "data.log",
    params:
        settings=settings("data", data_uses),
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    conda:
        ENVIRONMENT
    shell:
        RUN

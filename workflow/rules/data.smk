rule data:
    """Read a study's observations, or simulate them."""
    output:
        STUDY / "data.nc",
    log:
        LOGS / "data.log",
    params:
        settings=settings("data", data_uses),
    shell:
        RUN

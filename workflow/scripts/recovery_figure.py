"""Draw how long a record of chaos each sampler can fit."""

import xarray as xr

from ridgewalk import storage
from ridgewalk.figures.page import save
from ridgewalk.figures.recovery import recovery_figure
from ridgewalk.job import Job, run


def main(job: Job) -> None:
    save(recovery_figure(xr.concat([storage.read(path) for path in job.inputs], "replicate")), job.outputs)


run(main)

"""Draw the rank histograms of one sampler's calibration."""

from ridgewalk import storage
from ridgewalk.figures.page import save
from ridgewalk.figures.ranks import rank_histograms
from ridgewalk.job import Job, run


def main(job: Job) -> None:
    save(rank_histograms(storage.read(job.inputs[0])), job.outputs)


run(main)

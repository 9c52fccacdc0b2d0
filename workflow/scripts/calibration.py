"""Rank parameters drawn from the prior among one sampler's draws, over many simulated data sets."""

from ridgewalk.checks.calibration import calibrate
from ridgewalk.job import Job, run
from ridgewalk.model_job import load_target
from ridgewalk.seeds import generator_for
from ridgewalk.settings import SamplerOptions


def main(job: Job) -> None:
    name, options = job.settings["sampler"], SamplerOptions(**job.settings["options"])
    generator = generator_for(job.settings["seed"], f"calibration {name}")
    job.save(calibrate(load_target(job), name, options, generator, job.threads))


run(main)

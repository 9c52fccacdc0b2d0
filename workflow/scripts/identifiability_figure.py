"""Draw the profile likelihoods."""

from ridgewalk import storage
from ridgewalk.figures.page import save
from ridgewalk.figures.profiles import profile_likelihoods
from ridgewalk.job import Job, run


def main(job: Job) -> None:
    save(profile_likelihoods(storage.read(job.inputs[0])), job.outputs)


run(main)

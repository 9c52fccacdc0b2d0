"""Draw what each candidate measurement would add."""

from ridgewalk import storage
from ridgewalk.figures.next_measurement import next_measurement
from ridgewalk.figures.page import save
from ridgewalk.job import Job, run


def main(job: Job) -> None:
    save(next_measurement(storage.read(job.inputs[0])), job.outputs)


run(main)

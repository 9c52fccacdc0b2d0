"""Tabulate each run's error in the tails, against the reference."""

from ridgewalk import storage
from ridgewalk.demonstrations.tails import tail_errors
from ridgewalk.job import Job, run


def main(job: Job) -> None:
    reference, *posteriors = job.inputs
    table = tail_errors({path.stem: storage.read_tree(path) for path in posteriors}, storage.read(reference))
    table.to_csv(job.outputs[0], index=False, float_format="%.8g")


run(main)

"""Draw one demonstration of the method."""

from ridgewalk import storage
from ridgewalk.figures.adaptation import adaptation
from ridgewalk.figures.metric_field import metric_field
from ridgewalk.figures.page import message, save
from ridgewalk.figures.trajectories import trajectories
from ridgewalk.figures.walk import walk
from ridgewalk.job import Job, run

DRAWINGS = {each.__name__: each for each in (walk, adaptation, metric_field, trajectories)}


def main(job: Job) -> None:
    name, result = job.settings["demonstration"], storage.read(job.inputs[0])
    if "failure" in result.attrs:
        save(message(f"{result.attrs['study']}: no {name}", result.attrs["failure"]), job.outputs)
    else:
        save(DRAWINGS[name](result), job.outputs)


run(main)

"""Draw the posterior predictive bands and the residuals."""

from ridgewalk import storage
from ridgewalk.figures.page import save_each
from ridgewalk.figures.predictive import predictive, states
from ridgewalk.figures.residuals import residuals
from ridgewalk.job import Job, run


def main(job: Job) -> None:
    result = storage.read_tree(job.inputs[0])
    drawings = {
        "predictive": lambda: predictive(result),
        "residuals": lambda: residuals(result),
        "predictive_states": lambda: states(result),
    }
    save_each(drawings, job.outputs)


run(main)

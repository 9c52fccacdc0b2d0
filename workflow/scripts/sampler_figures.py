"""Draw one run's joint posteriors, traces and autocorrelation."""

from ridgewalk import storage
from ridgewalk.figures.draws import Draws
from ridgewalk.figures.joints import joints
from ridgewalk.figures.mixing import autocorrelation, traces
from ridgewalk.figures.page import save_each
from ridgewalk.job import Job, run


def main(job: Job) -> None:
    draws, sampler = Draws.of(storage.read_tree(job.inputs[0])), job.settings["sampler"]
    drawings = {
        f"joints_{sampler}": lambda: joints(draws, job.settings["joints"], job.settings["truth"]),
        f"traces_{sampler}": lambda: traces(draws),
        f"autocorrelation_{sampler}": lambda: autocorrelation(draws),
    }
    save_each(drawings, job.outputs)


run(main)

"""Draw the FIM's spectrum along a parameter, or against the horizon."""

from ridgewalk import storage
from ridgewalk.figures.page import save
from ridgewalk.figures.spectra import spectrum_figure
from ridgewalk.job import Job, run


def main(job: Job) -> None:
    save(spectrum_figure(storage.read(job.inputs[0])), job.outputs)


run(main)

"""Draw the spectrum across the Hopf bifurcation, and its growth in the Lorenz system."""

from ridgewalk import storage
from ridgewalk.figures.page import save_each
from ridgewalk.figures.spectra import growth_figure, spectrum_figure
from ridgewalk.job import Job, run

LYAPUNOV_EXPONENT = 0.9056  # the accepted value for sigma = 10, rho = 28 and beta = 8/3


def main(job: Job) -> None:
    hopf, near, far = map(storage.read, job.inputs)
    drawings = {
        "hopf": lambda: spectrum_figure(hopf),
        "growth": lambda: growth_figure(near, far, LYAPUNOV_EXPONENT),
    }
    save_each(drawings, job.outputs)


run(main)

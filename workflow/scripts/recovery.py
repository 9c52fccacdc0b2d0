"""Run three samplers on one simulated record of chaos, cut at each horizon."""

from ridgewalk.chaos.recovery import recover
from ridgewalk.job import Job, run
from ridgewalk.seeds import generator_for
from ridgewalk.study import load_study


def main(job: Job) -> None:
    settings = job.settings
    generator = generator_for(settings["seed"], f"recovery {settings['replicate']}")
    job.save(recover(load_study(job.inputs[0]), settings["horizons"], settings["work"], generator))


run(main)

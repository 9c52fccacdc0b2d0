"""Run ABC-SMC on one study, with one kind of summary."""

from ridgewalk import storage
from ridgewalk.abc.population import run_abc
from ridgewalk.job import Job, run
from ridgewalk.model_job import load_target, workers_for
from ridgewalk.seeds import generator_for


def main(job: Job) -> None:
    summaries, pilot = job.settings["summaries"], storage.read(job.inputs[1])["value"].to_numpy()
    generator = generator_for(job.settings["seed"], f"abc {summaries}")
    with workers_for(job) as workers:
        job.save(run_abc(workers, load_target(job), summaries, pilot, generator, job.settings["simulations"]))


run(main)

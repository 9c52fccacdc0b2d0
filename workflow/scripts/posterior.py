"""Run one sampler on one study."""

from ridgewalk.job import Job, log, run
from ridgewalk.model_job import load_points, load_target, workers_for
from ridgewalk.samplers.sample import sample
from ridgewalk.seeds import generator_for
from ridgewalk.settings import SamplerOptions


def main(job: Job) -> None:
    name, options = job.settings["sampler"], SamplerOptions(**job.settings["options"])
    with workers_for(job) as workers:
        generator = generator_for(job.settings["seed"], f"sampler {name}")
        result = sample(workers, load_target(job), name, options, generator, load_points(job))
    job.save(result)
    if not result.attrs["converged"]:
        log.warning(
            "%s, %s: NOT CONVERGED after %s solves. Do not use its draws: "
            "raise max_solves, or try another sampler.",
            job.settings["study"],
            name,
            f"{result.attrs['solves']:,}",
        )


run(main)

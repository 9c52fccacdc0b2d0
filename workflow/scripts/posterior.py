"""Run one sampler on one study."""

from ridgewalk.job import Job, log, run
from ridgewalk.model_job import checkpoint_for, load_points, load_target, workers_for
from ridgewalk.samplers.sample import sample
from ridgewalk.seeds import generator_for
from ridgewalk.settings import SamplerOptions


def main(job: Job) -> None:
    name, options = job.settings["sampler"], SamplerOptions(**job.settings["options"])
    target, generator = load_target(job), generator_for(job.settings["seed"], f"sampler {name}")
    with checkpoint_for(job, target) as checkpoint, workers_for(job, checkpoint) as workers:
        result = sample(workers, target, name, options, generator, load_points(job))
    if workers.recalled_solves:
        counts = f"{workers.recalled_solves:,} of {workers.solves:,}"
        log.info("%s, %s: %s solves came from the checkpoint.", job.settings["study"], name, counts)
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

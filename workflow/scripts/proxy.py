"""Follow the proxy to the precision of a normal posterior, and sample under it and the exact metric."""

from ridgewalk import storage
from ridgewalk.job import Job, run
from ridgewalk.observed.approach import approach
from ridgewalk.observed.cases import fitted_to
from ridgewalk.observed.efficiency import compare_metrics
from ridgewalk.seeds import generator_for
from ridgewalk.settings import SamplingOptions
from ridgewalk.study import load_study
from ridgewalk.workers import Workers


def main(job: Job) -> None:
    seed, sampling = job.settings["seed"], SamplingOptions(**job.settings["sampling"])
    study, workers = load_study(job.inputs[0]), Workers(job.threads)
    target = fitted_to(study, study, study.name, seed)
    table = compare_metrics(workers, target, sampling, generator_for(seed, "metrics"))
    table.assign(case=study.name).to_csv(job.outputs[0], index=False, float_format="%.4g")
    storage.write(approach(workers, target, generator_for(seed, "approach")), job.outputs[1], {"seed": seed})


run(main)

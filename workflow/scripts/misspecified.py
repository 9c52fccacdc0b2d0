"""Fit one model to its own data and to another model's, under each metric."""

import pandas as pd

from ridgewalk import storage
from ridgewalk.job import Job, run
from ridgewalk.observed.cases import fitted_to
from ridgewalk.observed.climbs import climb_under_each_metric, summarise
from ridgewalk.observed.efficiency import compare_metrics
from ridgewalk.seeds import generator_for
from ridgewalk.settings import SamplingOptions
from ridgewalk.study import load_study
from ridgewalk.workers import Workers


def main(job: Job) -> None:
    seed, sampling = job.settings["seed"], SamplingOptions(**job.settings["sampling"])
    truths, workers = [load_study(path) for path in job.inputs], Workers(job.threads)
    samplers, optimisers = {}, {}
    for name, truth, path in zip(("well specified", "misspecified"), truths, job.outputs[2:], strict=True):
        target = fitted_to(truths[0], truth, name, seed)
        samplers[name] = compare_metrics(workers, target, sampling, generator_for(seed, "metrics"))
        climbs = climb_under_each_metric(workers, target, generator_for(seed, "climbs"))
        storage.write(climbs, path, {"seed": seed})
        optimisers[name] = summarise(climbs)
    for tables, path in zip((samplers, optimisers), job.outputs, strict=False):
        pd.concat(tables, names=["case"]).droplevel(1).to_csv(path, float_format="%.6g")


run(main)

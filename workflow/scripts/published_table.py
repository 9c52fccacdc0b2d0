"""Repeat the published comparison of samplers on FitzHugh-Nagumo."""

from ridgewalk.checks.published import reproduce
from ridgewalk.job import Job, run
from ridgewalk.study import load_study
from ridgewalk.workers import Workers


def main(job: Job) -> None:
    table = reproduce(Workers(job.threads), load_study(job.inputs[0]), job.settings["seed"])
    table.to_csv(job.outputs[0], index=False, float_format="%.4g")


run(main)

"""Predict from the posterior, and check the predictions against the data."""

from ridgewalk.job import Job, run
from ridgewalk.predictive.fit import posterior_predictive
from ridgewalk.predictive.job import answer
from ridgewalk.predictive.verdicts import fit_table
from ridgewalk.spreadsheet import write_table


def main(job: Job) -> None:
    result = answer(job, posterior_predictive, "predictive")
    job.save(result)
    write_table(fit_table(result), job.outputs[1])


run(main)

"""Write a study's report."""

from ridgewalk.job import Job, run
from ridgewalk.report.page import render
from ridgewalk.report.results import read_results
from ridgewalk.study import load_study
from ridgewalk.study.document import Document


def main(job: Job) -> None:
    study, results = load_study(str(job.study)), read_results(job.outputs[0].parent, job.inputs)
    page = render(results, study, Document(study.path).content, job.settings["config"])
    job.outputs[0].write_text(page, encoding="utf-8")


run(main)

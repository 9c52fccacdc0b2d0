"""Set each summary's ABC posterior beside the exact one."""

from ridgewalk import storage
from ridgewalk.abc.comparison import compare
from ridgewalk.figures.abc_posteriors import abc_posteriors
from ridgewalk.figures.page import save
from ridgewalk.job import Job, run
from ridgewalk.spreadsheet import write_table


def main(job: Job) -> None:
    kinds, (table, *figures) = job.settings["kinds"], job.outputs
    results, exact = list(map(storage.read, job.inputs[:kinds])), storage.read_leading_run(job.inputs[kinds:])
    write_table(compare(results, exact), table)
    save(abc_posteriors(results, exact), figures)


run(main)

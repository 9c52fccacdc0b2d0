"""Draw a study's samplers side by side."""

import pandas as pd

from ridgewalk import storage
from ridgewalk.figures.comparison import comparison
from ridgewalk.figures.page import save
from ridgewalk.job import Job, run


def main(job: Job) -> None:
    *tables, reference = job.inputs
    table, tails = (pd.read_csv(path, converters={"sampler": str}) for path in tables)
    save(comparison(table, tails, storage.read(reference)), job.outputs)


run(main)

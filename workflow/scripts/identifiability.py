"""Say which parameters the data determine, and what they determine in the place of the others."""

from ridgewalk import storage
from ridgewalk.identifiability.assess import as_table, assess_identifiability
from ridgewalk.job import Job, log, run
from ridgewalk.model_job import load_points, load_target, workers_for
from ridgewalk.seeds import generator_for
from ridgewalk.spreadsheet import write_table


def main(job: Job) -> None:
    target, mode = load_target(job), storage.read(job.inputs[1])["value"].to_numpy()
    generator = generator_for(job.settings["seed"], "identifiability")
    with workers_for(job) as workers:
        result = assess_identifiability(workers, target, mode, generator, load_points(job).get("generative"))
    if unfinished := int((~result["finished"]).sum()):
        log.info("%s: %d of %d profiles are unfinished.", target.problem.name, unfinished, target.size)
    job.save(result)
    write_table(as_table(result), job.outputs[1])


run(main)

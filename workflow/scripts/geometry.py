"""Compute the Fisher information and what follows from it at one point."""

from ridgewalk.geometry.local import geometry_at
from ridgewalk.geometry.search import find_map
from ridgewalk.job import Job, log, run
from ridgewalk.model_job import load_points, load_target, workers_for
from ridgewalk.seeds import generator_for


def main(job: Job) -> None:
    target, points, name = load_target(job), load_points(job), job.settings["point"]
    if name == "map":
        with workers_for(job) as workers:
            generator = generator_for(job.settings["seed"], "map")
            points["map"] = find_map(workers, target, generator, list(points.values()))
    geometry = geometry_at(target.problem, target.options, points[name])
    if geometry["rank"] < target.size:
        log.info(
            "%s: the FIM at %s has rank %d of %d.", target.problem.name, name, geometry["rank"], target.size
        )
    job.save(geometry.assign_attrs(point=name))


run(main)

"""Run the short chains, and fill the grid, of one demonstration of the method."""

import numpy as np
import xarray as xr

from ridgewalk.demonstrations.adaptation import adaptation
from ridgewalk.demonstrations.metric_field import metric_field
from ridgewalk.demonstrations.plane import restrict
from ridgewalk.demonstrations.trajectories import trajectories
from ridgewalk.demonstrations.walk import walk
from ridgewalk.errors import SolveError
from ridgewalk.job import Job, log, run
from ridgewalk.model_job import load_points, load_target
from ridgewalk.seeds import generator_for

DEMONSTRATIONS = {each.__name__: each for each in (walk, adaptation, metric_field, trajectories)}


def main(job: Job) -> None:
    name, free = job.settings["demonstration"], job.settings["free"]
    whole, points = load_target(job), load_points(job)
    target, columns = (
        restrict(whole, points["generative"], free),
        list(map(whole.problem.parameter_names.index, free)),
    )
    starts = [target.coordinates.position(points[start][columns]) for start in job.settings["starts"]]
    generator = generator_for(job.settings["seed"], f"demonstration {name}")
    try:
        result = DEMONSTRATIONS[name](target, *starts, generator=generator)  # type: ignore[operator]
    except (SolveError, np.linalg.LinAlgError) as error:
        # A user's model that only shares the name `decay` must not be stopped by a demonstration.
        log.warning("%s: no %s demonstration, as %s", job.settings["study"], name, error)
        result = xr.Dataset(attrs={"failure": str(error)})
    values = zip(whole.problem.parameter_names, points["generative"], strict=True)
    job.save(result.assign_attrs(held=", ".join(f"{key} = {x:g}" for key, x in values if key not in free)))


run(main)

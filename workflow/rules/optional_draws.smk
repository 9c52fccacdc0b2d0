"""Let the verdicts on the parameters use a run's draws, without ever being the reason for that run."""

import os

# The rules that start no sampler, and that may be asked for together with the verdicts.
WITHOUT_SAMPLER = [
    *("data", "geometry", "connection", "point_figures", "stateless_point_figures", "side_by_side_figures"),
    *("profiles", "identifiability", "identifiability_figure"),
]


def will_sample(study):
    """A job on a cluster starts once its inputs exist, so it has nothing to foresee."""
    if not workflow.is_main_process:
        return False
    targets = [os.path.normpath(target) for target in workflow.dag_settings.targets]
    spared = [output for name in WITHOUT_SAMPLER for output in getattr(rules, name).output]
    others = tuple(os.path.join(Path(CONFIG.results, name), "") for name in STUDIES if name != study)
    own = [target for target in targets if not target.startswith(others)]
    return not targets or not all(any(output.match(target) for output in spared) for target in own)


def posteriors_at_hand(wildcards):
    """The leading runs, if this invocation makes them anyway or if they are up to date."""
    paths, samplers = leading_posteriors(wildcards), leading_samplers(STUDIES[wildcards.study])
    wanted = [rules.posterior.params.settings(type(wildcards)(fromdict={**wildcards, "sampler": s})) for s in samplers]
    return paths if will_sample(wildcards.study) or list(map(recorded_settings, paths)) == wanted else []

"""ridgewalk: data -> geometry at each point -> a run for each sampler -> diagnostics -> answers -> figures, report."""

from snakemake.utils import min_version

min_version("9.0")


configfile: Path(workflow.snakefile).parent / "config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/guards.smk"
include: "workflow/rules/figure_lists.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/geometry.smk"
include: "workflow/rules/posterior.smk"
include: "workflow/rules/diagnostics.smk"
include: "workflow/rules/figures.smk"
include: "workflow/rules/demonstrations.smk"
include: "workflow/rules/optional_draws.smk"
include: "workflow/rules/identifiability.smk"
include: "workflow/rules/predictions.smk"
include: "workflow/rules/design.smk"
include: "workflow/rules/report_lists.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/checks.smk"
include: "workflow/rules/observed.smk"
include: "workflow/rules/chaos.smk"
include: "workflow/rules/abc.smk"


rule all:
    default_target: True
    input:
        each_point(rules.geometry.output),
        each_study(rules.diagnostics.output),
        each_study([*rules.identifiability.output, *rules.predictive.output, *rules.next_measurement.output]),
        each_study(rules.report.output),
        rules.model_comparison.output if any(RIVALS.values()) else [],
        [study_figures(study) for study in STUDIES.values()],
        [demonstration_figures(study) for study in STUDIES.values()],

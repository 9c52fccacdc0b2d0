# After Ctrl-C or a crash, the same command carries on.
rerun-incomplete: true
# Snakemake's lock outlives a killed run. workflow/rules/guards.smk takes one that does not.
nolock: true

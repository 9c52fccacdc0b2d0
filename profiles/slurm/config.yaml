# snakemake --profile profiles/slurm. Each rule states its threads, memory and time. See docs/running.md.
executor: slurm
jobs: 100
latency-wait: 60
# A job that ran out of time or memory starts again with more, and a sampler goes on from its checkpoint.
retries: 2
keep-going: true

# If your cluster needs them:
# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition

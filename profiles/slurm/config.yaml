# snakemake --profile profiles/slurm
executor: slurm
jobs: 50          # The most jobs in the queue at once.
retries: 2        # Each retry asks for twice the memory and time.
latency-wait: 60  # Seconds for a shared file system to show a new file.

# If your cluster needs them:
# default-resources:
#   slurm_account: my_project
#   slurm_partition: short

# A simulator is given about 1.6 GB, and a second per run. For another:
# set-resources:
#   simulate: {mem_mb: 8000, runtime: 240}

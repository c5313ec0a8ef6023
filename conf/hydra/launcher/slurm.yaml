# Hydra's submitit launcher with settings that suit these jobs. docs/clusters.md says how to start.
defaults:
  - submitit_slurm

partition: null # the cluster's default
timeout_min: 60 # for each run
cpus_per_task: 1 # series of more than 1,000 rows use up to 8
mem_gb: 4
array_parallelism: 64 # runs at once, which is what the tracking server must bear

# Snakemake applies this profile to every run.
ignore-incomplete: true   # Outputs appear whole or not at all, so after a crash the same command carries on.
nolock: true              # The study takes a lock of its own, which a crash can't leave behind.
rerun-triggers: [mtime]   # Cache keys already cover settings, code and inputs.
scheduler: greedy         # Much faster than the default when there are many jobs.
show-failed-logs: true

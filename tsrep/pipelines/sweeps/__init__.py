"""A grid of runs, as local processes or as a Slurm array."""

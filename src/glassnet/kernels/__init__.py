"""The hot loops, in Numba. They know arrays and nothing else."""

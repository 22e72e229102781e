"""The kernels, as Numba compiles them. Every array has `tape.SLACK` readable values past its end."""

"""Plans for the CUDA kernels. Pure functions of the problem and the `Target`."""

"""`python -m fastsort.bench`: checked timings beside torch, CuPy and CUB."""

"""Our own CUDA kernels: on a GPU, or on CPU tensors through the emulator."""

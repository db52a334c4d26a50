"""A tiled transpose, which reads and writes whole sectors where a strided copy would not."""

from __future__ import annotations

import triton.language as tl

from fastsort.backends.triton.kernels.launch import kernel


@kernel
def transpose(
    source: tl.tensor, target: tl.tensor, height: tl.int64, width: tl.int64, SIDE: tl.constexpr
) -> None:
    """From contiguous matrices of `height` by `width` to ones of `width` by `height`."""
    program = tl.program_id(0).to(tl.int64)
    down, across = (height - 1) // SIDE + 1, (width - 1) // SIDE + 1
    matrix = program // (down * across) * height * width
    row = (program // across % down * SIDE + tl.arange(0, SIDE))[:, None]
    column = (program % across * SIDE + tl.arange(0, SIDE))[None, :]
    real = (row < height) & (column < width)
    tile = tl.load(source + matrix + row * width + column, real)
    tl.store(target + matrix + column * height + row, tile, real)

"""Record launches and, in Triton's interpreter, check what a GPU would not forgive.

The interpreter runs programs in order and gives zeros for masked loads. These checks stand in for
the rest: every access lies inside an argument, no program reads what any program has written in
that launch or writes what another has touched, and masked loads give rubbish. The one atomic, the
survey's, is not watched: its result is the same in any order.
"""

from functools import partial

import numpy as np
import torch

UNTOUCHED, MANY = -1, -2


class Launch:
    def __init__(self, name, arguments):
        self.name = name
        self.stores = 0
        self.arguments = arguments
        self.regions = {}

    def watch(self):
        tensors = [each for each in self.arguments if isinstance(each, torch.Tensor)]
        for tensor in sorted(tensors, key=lambda each: each.nbytes):
            span = 1 + sum((n - 1) * s for n, s in zip(tensor.shape, tensor.stride(), strict=True))
            size = span * tensor.element_size() if tensor.numel() else 0
            self.regions[tensor.data_ptr()] = (np.full(size, UNTOUCHED), np.full(size, UNTOUCHED))

    def access(self, program, pointers, mask, writes):
        addresses = pointers.data[mask.data.astype(bool)].astype(np.int64)
        if not addresses.size:
            return
        width = max(1, pointers.get_element_ty().primitive_bitwidth // 8)
        low, high = addresses.min(), addresses.max() + width
        inside = [s for s, (r, _) in self.regions.items() if s <= low and high <= s + len(r)]
        assert inside, f"{self.name} goes out of bounds"
        readers, writers = self.regions[inside[0]]
        cells = (addresses[:, None] - inside[0] + np.arange(width)).ravel()
        ours = (readers[cells] == UNTOUCHED) | (readers[cells] == program)
        if not writes:
            assert (writers[cells] == UNTOUCHED).all(), f"{self.name} reads a store of its launch"
            readers[cells] = np.where(ours, program, MANY)
            return
        self.stores += 1
        assert ours.all(), f"{self.name} overwrites what another program reads"
        if self.name != "mark_segments":  # Which only ever stores zeros.
            alone = (writers[cells] == UNTOUCHED).all() and len(set(addresses)) == len(addresses)
            assert alone, f"{self.name} writes a place twice"
        writers[cells] = program


def watching(monkeypatch):
    """The list that gains a `Launch` for each launch."""
    from triton import JITFunction
    from triton.runtime import interpreter

    from fastsort.backends.triton.kernels.launch import INTERPRETED

    launches = []
    kind = interpreter.InterpretedFunction if INTERPRETED else JITFunction
    builder = type(interpreter.interpreter_builder)
    on_grid, load, store = kind.__getitem__, builder.create_masked_load, builder.create_masked_store

    def recorded_run(self, grid, *arguments, **options):
        launches.append(Launch(self.__name__, arguments))
        if INTERPRETED:
            launches[-1].watch()
        result = on_grid(self, grid)(*arguments, **options)
        launches[-1].regions.clear()
        return result

    def checked_load(self, pointers, mask, other, *rest, **options):
        launches[-1].access(self.grid_idx[0], pointers, mask, writes=False)
        loaded = load(self, pointers, mask, other, *rest, **options)
        if other is None and not mask.data.all():
            rubbish = np.random.default_rng(0).bytes(loaded.data.nbytes)
            rubbish = np.frombuffer(rubbish, loaded.data.dtype).reshape(loaded.data.shape)
            np.copyto(loaded.data, rubbish, where=~mask.data.astype(bool))
        return loaded

    def checked_store(self, pointers, value, mask, *rest, **options):
        launches[-1].access(self.grid_idx[0], pointers, mask, writes=True)
        return store(self, pointers, value, mask, *rest, **options)

    monkeypatch.setattr(kind, "__getitem__", lambda *key: partial(recorded_run, *key))
    monkeypatch.setattr(builder, "create_masked_load", checked_load)
    monkeypatch.setattr(builder, "create_masked_store", checked_store)
    return launches


def names(launches):
    return [each.name for each in launches]

"""Tensor subclasses that give torch's functions a meaning of their own."""

from __future__ import annotations

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from fastsort.dispatch import requested_name

_TORCH_CLASSES = (Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor, torch._C.TensorBase)


def knows_only_torch(tensor: Tensor) -> bool:
    """Whether its class intercepts operators, as DTensor does, and so cannot know fastsort's."""
    kind = type(tensor)
    if kind in _TORCH_CLASSES:
        return False
    intercepts = any(
        "__torch_dispatch__" in vars(base) or "__torch_function__" in vars(base)
        for base in kind.__mro__
        if base not in _TORCH_CLASSES
    )
    if intercepts and requested_name() not in ("auto", "torch"):
        raise RuntimeError(
            f"fastsort's {requested_name()} backend cannot sort a {kind.__name__}, which defines "
            "its own operators: pass a plain tensor, or call torch's function under patch()"
        )
    return intercepts

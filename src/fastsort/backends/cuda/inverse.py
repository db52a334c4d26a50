"""The inverse of a large `unique`: its writes are grouped, and frequent keys skip the sort."""

import torch
from torch import Tensor

from fastsort.backends.cuda.keyed import column_of
from fastsort.backends.cuda.launcher import Launcher, address_of
from fastsort.backends.cuda.plan.structs import Gate, InvertPlan, ThinPlan
from fastsort.backends.cuda.plan.unique import ThinShape, WindowShape
from fastsort.backends.cuda.sorting import sort_vector


class Thinning:
    """Has the device set frequent keys aside, if a sample finds enough of them."""

    def __init__(
        self, launcher: Launcher, keys: Tensor, shape: ThinShape, gate: Gate | None
    ) -> None:
        launcher.note("thinning", "where a few keys are frequent, one copy of each is sorted")
        self._launcher, self._keys = launcher, keys
        kernels = launcher.target.kernels
        self._thinned = launcher.scratch(keys.numel(), keys.dtype)
        plan = ThinPlan(column_of(keys), keys.numel(), gate, *shape, 0, self._thinned.data_ptr())
        self._workspace = launcher.scratch(kernels.thin_bytes(plan), torch.uint8)
        self.plan = plan._replace(workspace=self._workspace.data_ptr())
        self.shortened_length = self.plan.workspace + kernels.THINNED_LENGTH_OFFSET
        self.whole_gate = Gate(self.plan.workspace, kernels.KEYS_WHOLE)
        self.thinned_gate = Gate(self.plan.workspace, kernels.KEYS_THINNED, self.shortened_length)
        launcher.queue.thin(self.plan)

    def sort(self, ascending: Tensor, order: Tensor | None, run_hints: int) -> None:
        """Queue the sorts of the whole keys and of the thinned ones. At most one does anything."""
        for keys, gate in ((self._keys, self.whole_gate), (self._thinned, self.thinned_gate)):
            sort_vector(self._launcher, keys, ascending, order, gate=gate, run_hints=run_hints)


class GroupedInverse:
    """A random 8-byte write costs a whole sector. It is cheaper to sort the writes by window, and
    put each window together on chip."""

    def __init__(
        self,
        launcher: Launcher,
        order: Tensor,
        shape: WindowShape,
        gate: Gate | None,
        thinning: Thinning | None,
    ) -> None:
        self._launcher, self.thinning = launcher, thinning
        gate = (gate or Gate(0, 0))._replace(length=thinning.shortened_length if thinning else 0)
        plan = InvertPlan(order.numel(), gate, *shape, 0, order.data_ptr())
        self._workspace = launcher.scratch(launcher.target.kernels.invert_bytes(plan), torch.uint8)
        self.marks = self._workspace.data_ptr()
        self._plan = plan._replace(workspace=self.marks)

    def write(self, inverse: Tensor, counts: Tensor | None) -> None:
        """Write the inverse from the marks, and the part of the keys that were set aside."""
        launcher, plan, thinning = self._launcher, self._plan, self.thinning
        launcher.note("grouped inverse", "the inverse is put together on chip, a window at a time")
        launcher.queue.sort_by_window(plan)

        def write_windows(sink: Tensor, gate: Gate | None) -> None:
            plan_now = plan._replace(gate=gate)
            launcher.queue.write_windows(plan_now, sink.data_ptr(), sink.element_size())

        write_windows(inverse, thinning.whole_gate if thinning else plan.gate)
        if thinning:
            thinned_inverse = launcher.scratch(plan.length, torch.uint32)
            write_windows(thinned_inverse, thinning.thinned_gate)
            arrays = map(address_of, (thinned_inverse, inverse, counts))
            launcher.queue.restore(thinning.plan, *arrays, 0 if counts is None else counts.numel())

"""The inverse of a large `unique`: its writes are grouped, and frequent keys skip the sort."""

import torch
from torch import Tensor

from fastsort.backends.cuda.keyed import column_of
from fastsort.backends.cuda.launcher import Launcher, address_of
from fastsort.backends.cuda.plan.structs import Gate, ThinPlan
from fastsort.backends.cuda.plan.unique import ThinShape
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
    """A random 8-byte write reads and writes a whole sector of device memory. That costs more than
    one pass which brings the writes to each sector together in time."""

    def __init__(
        self,
        launcher: Launcher,
        order: Tensor,
        shift: int,
        gate: Gate | None,
        thinning: Thinning | None,
    ) -> None:
        self._launcher, self._order, self._shift = launcher, order, shift
        self.thinning = thinning
        length = thinning.shortened_length if thinning else 0
        self._gate = (gate or Gate(0, 0))._replace(length=length)

    def write(self, run_numbers: Tensor, inverse: Tensor, counts: Tensor | None) -> None:
        """`inverse[order] = run_numbers`, and the part of the keys that were set aside."""
        launcher, length = self._launcher, inverse.numel()
        launcher.note("grouped inverse", "the inverse's writes are grouped so that they meet in L2")
        positions, numbers = (launcher.scratch(length, torch.uint32) for _ in range(2))
        sort_vector(
            launcher,
            self._order.view(torch.uint32),
            positions,
            numbers,
            payloads=run_numbers,
            low_bit=self._shift,
            gate=self._gate,
        )

        def scatter(sink: Tensor, gate: Gate) -> None:
            launcher.queue.scatter(
                *map(address_of, (positions, numbers, sink)),
                sink.element_size(),
                length,
                gate,
            )

        if not self.thinning:
            scatter(inverse, self._gate)
            return
        scatter(inverse, self.thinning.whole_gate)
        thinned_inverse = run_numbers  # The sort has finished with it.
        scatter(thinned_inverse, self.thinning.thinned_gate)
        arrays = map(address_of, (thinned_inverse, inverse, counts))
        launcher.queue.restore(self.thinning.plan, *arrays, 0 if counts is None else counts.numel())

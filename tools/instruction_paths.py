"""Instructions a key in a global pass and in the on-chip finish, from the sm_90 disassembly.

Each figure follows one full warp of int32 keys with indices round a kernel's loop. The path is the
shortest one through the basic blocks that do the real work, which are known by their memory and
vote instructions. The landmarks suit nvcc 13.0; another compiler may arrange the blocks otherwise.
"""

from __future__ import annotations

import heapq
import re
import sys
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from develop import EXTENSION
from kernel_report import dump

PASS_ITEMS = 14
FINISH_ITEMS = 16
# With Poisson(1) keys a bin, one warp in eight meets a bin of over four keys.
NEIGHBOUR_TRIPS = 1.13


class Block(NamedTuple):
    opcodes: Counter[str]
    successors: list[int]


class Landmark(NamedTuple):
    opcodes: dict[str, int]
    """Exactly how often the block holds each."""
    trips: float = 1


PASS = (
    Landmark({"LDG.E.64": 14}),
    Landmark({"VOTE.ANY": 112}),
    # Half of the warps scan the counters and look back.
    Landmark({"LDS.U16": 16, "STS.U16": 0}, 0.5),
    Landmark({"LDS.U16": 16, "STS.U16": 16}, 0.5),
    Landmark({"LDS.U16": 14, "STS.64": 14}),
    Landmark({"LDG.E.STRONG.GPU": 8}, 0.5),
    Landmark({"STG.E.64": 14, "STG.E": 0}),
)
FINISH_GROUPING = (
    Landmark({"LDG.E.64": 16}),
    Landmark({"STS": 16, "LDS": 0}),
    Landmark({"BAR.RED.OR.DEFER_BLOCKING": 1}),
    Landmark({"STS": 1, "BRA": 1, "LDS": 0, "loops": 1}, 17),
    Landmark({"ATOMS.ADD": 16, "LDS": 0}),
    Landmark({"LDS": 16, "STS": 0, "loops": 1}),
    Landmark({"LDS": 16, "STS": 16, "loops": 1}),
    Landmark({"LDS": 16, "STS": 0, "ATOMS.ADD": 0, "loops": 0}),
    Landmark({"STS": 32}),
)
FINISH_KEY = (
    Landmark({"LDS": 8, "loops": 1}, NEIGHBOUR_TRIPS),
    Landmark({"STG.E": 1}),
    Landmark({"STG.E.64": 1}),
)


def basic_blocks(listing: str, kernel: str) -> dict[int, Block]:
    code = next(part for part in listing.split("Function : ") if kernel in part.split()[0])
    lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(@\S+\s+)?(\S+?)(\s[^;]*)?;", code)
    targets = {
        int(address, 16): int(operands.rsplit("0x")[-1], 16)
        for address, _, opcode, operands in lines
        if opcode.startswith("BRA")
    }
    starts = {0, *targets.values(), *(address + 16 for address in targets)}
    blocks: dict[int, Block] = {}
    for text, guard, opcode, operands in lines:
        address = int(text, 16)
        if address in starts:
            start, block = address, blocks.setdefault(address, Block(Counter(), []))
        block.opcodes[opcode] += 1
        jumps = address in targets
        if jumps:
            block.successors.append(targets[address])
            block.opcodes["loops"] = int(targets[address] == start)
        leaves = (jumps or opcode == "EXIT") and not guard and "," not in operands
        if address + 16 in starts and not leaves:
            block.successors.append(address + 16)
    return blocks


def shortest_round(blocks: dict[int, Block], landmarks: Sequence[Landmark]) -> float:
    """The fewest instructions on a closed path that meets the landmarks in order."""

    def size(block: Block) -> int:
        return block.opcodes.total() - block.opcodes["loops"]

    def meets(block: Block, landmark: Landmark) -> bool:
        return all(block.opcodes[name] == count for name, count in landmark.opcodes.items())

    queue = [
        (size(block) * landmarks[0].trips, start, start, 1)
        for start, block in blocks.items()
        if meets(block, landmarks[0])
    ]
    heapq.heapify(queue)
    seen = set()
    while queue:
        cost, start, at, met = heapq.heappop(queue)
        if met > len(landmarks):
            return cost
        if (start, at, met) in seen:
            continue
        seen.add((start, at, met))
        for address in blocks[at].successors:
            block = blocks[address]
            if address == start and met == len(landmarks):
                heapq.heappush(queue, (cost, start, address, met + 1))
            elif met < len(landmarks) and meets(block, landmarks[met]):
                trips = landmarks[met].trips
                heapq.heappush(queue, (cost + size(block) * trips, start, address, met + 1))
            heapq.heappush(queue, (cost + size(block), start, address, met))
    sys.exit("no path meets the landmarks: update them for this compiler or these kernels")


def main() -> int:
    listing = dump(EXTENSION, "sm_90", "-sass")
    one_pass = shortest_round(basic_blocks(listing, "onesweep_kernelIjjE"), PASS) / PASS_ITEMS
    blocks = basic_blocks(listing, "block_rows_kernelIjE")
    finish = shortest_round(blocks, FINISH_GROUPING) / FINISH_ITEMS
    finish += shortest_round(blocks, FINISH_KEY)
    print(f"instructions a key: {one_pass:.0f} in a global pass, {finish:.0f} in the finish")
    return int(finish > 2 * one_pass)


if __name__ == "__main__":
    sys.exit(main())

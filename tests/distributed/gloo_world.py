"""Real Gloo processes on loopback, which run the functions that a test hands them."""

import multiprocessing
import os
from datetime import timedelta

import torch
import torch.distributed as dist

PATIENCE_SECONDS = 90

# Ranks fork from a server that has imported torch, which saves each of them seconds.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["torch", "fastsort.distributed"])


def _serve(rank, size, store_path, timeout_seconds, connection):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group(
        "gloo",
        store=dist.FileStore(store_path, size),
        rank=rank,
        world_size=size,
        timeout=timedelta(seconds=timeout_seconds),
    )
    while True:
        function, arguments = connection.recv()
        try:
            connection.send(function(*arguments))
        except Exception as error:
            connection.send(error)


class World:
    def __init__(self, size, folder, timeout_seconds=60):
        self.size = size
        self.processes, self._connections = [], []
        for rank in range(size):
            ours, theirs = _CONTEXT.Pipe()
            arguments = (rank, size, str(folder / "store"), timeout_seconds, theirs)
            self.processes.append(_CONTEXT.Process(target=_serve, args=arguments, daemon=True))
            self.processes[-1].start()
            self._connections.append(ours)
            theirs.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            process.kill()
            process.join()

    def outcomes(self, function, *arguments):
        """What each rank returned or raised. A rank that died gives an EOFError."""
        for connection in self._connections:
            connection.send((function, arguments))
        return [self._outcome(connection) for connection in self._connections]

    def run(self, function, *arguments):
        """What each rank returned. Any rank's error is raised here."""
        outcomes = self.outcomes(function, *arguments)
        errors = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
        if errors:
            raise AssertionError(f"{len(errors)} of {self.size} ranks raised: {errors!r}")
        return outcomes

    @staticmethod
    def _outcome(connection):
        assert connection.poll(PATIENCE_SECONDS), "a rank hangs"
        try:
            return connection.recv()
        except EOFError as error:
            return error

"""While CUDA records one model's step, no other thread of the process may use a GPU.

ONNX Runtime records in CUDA's global mode, in which another thread's allocation, copy or wait fails, and
spoils the recording too. Each model has a thread of its own, so they all pass through one gate.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from seqedge.runtime.errors import DeviceError


class RecordingGate:
    """Lets in any number of threads that use the GPU, or one that records."""

    def __init__(self) -> None:
        self.has_gpu = False  # whether this process has opened a session on one
        self.after_fork()

    def after_fork(self) -> None:
        """A driver doesn't survive a fork: a child that touched its parent's GPU would hang."""
        self._is_orphaned = self.has_gpu
        self._changed = threading.Condition()
        self._entry = threading.Lock()  # a thread holds it from when it wants to record until it is done
        self._inside: set[int] = set()  # threads
        # A list only while nothing may be let go: during a recording, and in such a child.
        self._released: list[object] | None = [] if self._is_orphaned else None

    @contextmanager
    def using(self) -> Iterator[None]:
        if self._is_orphaned:
            raise DeviceError(
                "A forked process can't use a GPU once its parent has. "
                "Start it with multiprocessing's method 'spawn'."
            )
        if (thread := threading.get_ident()) in self._inside:
            yield
            return
        with self._entry, self._changed:
            self._inside.add(thread)
        try:
            yield
        finally:
            with self._changed:
                self._inside.remove(thread)
                self._changed.notify()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """For a thread that is not inside already."""
        with self._entry:
            with self._changed:
                self._changed.wait_for(lambda: not self._inside)
                self._inside.add(threading.get_ident())
                self._released = []
            try:
                yield
            finally:
                with self._changed:
                    self._inside.clear()
                    self._released = None

    def release(self, held: dict[str, object]) -> None:
        """Lets go of the values now, or when the recording is over. It never waits for one."""
        with self._changed:
            if self._released is not None:
                self._released.extend(held.values())
            held.clear()


GATE = RecordingGate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=GATE.after_fork)


class HoldsGpu:
    """For a class whose attributes keep a session or its memory alive. Any thread may drop it last."""

    _gate = GATE  # the module's names may be gone when the interpreter exits

    def __del__(self) -> None:
        self._gate.release(vars(self))

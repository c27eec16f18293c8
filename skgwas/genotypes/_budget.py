"""How much memory there is, and keeping copies of packed genotypes within a budget."""

import os
import sys
import tempfile

import numpy as np

from skgwas._kernels import cgroup_settings

_DEFAULT_GIGABYTES = 2.0


def memory_limit() -> int:
    """The machine's memory in bytes, or less if a container, a SLURM job or `ulimit -v` allows less."""
    import psutil

    limits = [psutil.virtual_memory().total]
    limits += [int(text) for (text,) in cgroup_settings("memory.max") if text.isdigit()]
    limits += [int(text) for (text,) in cgroup_settings("memory.limit_in_bytes") if text.isdigit()]
    if (megabytes := os.environ.get("SLURM_MEM_PER_NODE", "")).isdigit():
        limits.append(int(megabytes) * 2**20)
    if sys.platform == "linux":
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def memory_budget() -> float:
    """The most bytes that one copy of packed genotypes may take in memory."""
    text = os.environ.get("SKGWAS_MEMORY_GB")
    try:
        return 1e9 * (_DEFAULT_GIGABYTES if text is None else float(text))
    except ValueError:
        raise ValueError(f"SKGWAS_MEMORY_GB must be a number of gigabytes, not {text!r}.") from None


def detached(packed: np.ndarray) -> np.ndarray:
    """A copy of a mapped file's bytes, which outlasts any change to it, unless that takes an eighth of the budget."""
    return np.array(packed) if isinstance(packed.base, np.memmap) and packed.nbytes <= memory_budget() / 8 else packed


def allocate_packed(n_markers: int, n_bytes: int) -> np.ndarray:
    """Uninitialised bytes: in memory within the budget, and otherwise mapped from a nameless temporary file."""
    if n_markers * n_bytes <= max(memory_budget(), 0):
        return np.empty((n_markers, n_bytes), dtype=np.uint8)
    return temporary_bytes(n_markers, n_bytes)


def temporary_bytes(n_markers: int, n_bytes: int) -> np.ndarray:
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # a full disk is then an error here, and not a crash later
            os.posix_fallocate(file.fileno(), 0, n_markers * n_bytes)
        return np.asarray(np.memmap(file, np.uint8, "w+", shape=(n_markers, n_bytes)))

"""Sending blocks of markers to a Dask cluster, through joblib's backend."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from skgwas._kernels import blocks

Result = TypeVar("Result")
_BLOCKS_PER_WORKER = 2


def cluster_size() -> int:
    """How many workers joblib's Dask backend offers: 0 without it, and within one of its tasks."""
    if "distributed" not in sys.modules:
        return 0
    from joblib.parallel import get_active_backend

    backend = get_active_backend()[0]
    client = getattr(backend, "client", None)
    return 0 if client is None or backend.nesting_level else max(len(client.nthreads()), 1)


def _on_block(function: Callable[..., Result], block: Any, *arguments: Any) -> Result:
    return function(block.matrix, *arguments)


def map_marker_blocks(matrix: Any, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
    """`function(block, *arguments)` for consecutive blocks of a matrix's markers, in order.

    It is one block, done here, unless the matrix comes from a file that a cluster's workers can open.
    """
    if matrix.origin is None or not (n_workers := cluster_size()):
        yield function(matrix, *arguments)
        return
    from joblib import Parallel, delayed

    cuts = blocks(matrix.shape[1], -(-matrix.shape[1] // (_BLOCKS_PER_WORKER * n_workers)))
    tasks = (delayed(_on_block)(function, matrix.origin[:, cut], *arguments) for cut in cuts)
    yield from Parallel(-1, return_as="generator", batch_size=1)(tasks)

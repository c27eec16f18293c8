"""Cython inner loops, and the threads that run them."""

from skgwas._kernels._dispatch import available_instruction_sets, kernels
from skgwas._kernels._threads import blocks, interruptible, product, run_parallel, serial_blas, thread_count

__all__ = [
    "available_instruction_sets",
    "blocks",
    "interruptible",
    "kernels",
    "product",
    "run_parallel",
    "serial_blas",
    "thread_count",
]

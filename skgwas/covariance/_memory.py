"""Refusing a mixed model that cannot fit in memory, before any work is done."""

from skgwas.genotypes import memory_limit

_MATRICES_AT_PEAK = 3.5
_OVERHEAD = 0.35e9  # the interpreter, the libraries and the tables


def most_samples_for_kinship() -> int:
    return int((max(memory_limit() - _OVERHEAD, 0) / (8 * _MATRICES_AT_PEAK)) ** 0.5)


def require_memory_for_kinship(n_samples: int) -> None:
    needed = _MATRICES_AT_PEAK * 8 * n_samples**2
    if needed > 2**28 and n_samples > (most := most_samples_for_kinship()):
        raise MemoryError(
            f"A mixed model of {n_samples:,} samples needs about {(needed + _OVERHEAD) / 1e9:,.1f} GB, but this "
            f"machine has {memory_limit() / 1e9:,.1f} GB: enough for about {most:,} samples. This step needs the whole "
            "kinship. GBLUP, the scans and the default rule of the GWAS estimators do not, with solver='auto'."
        )

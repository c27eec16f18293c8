"""Files in which any marker can be looked up, and which are therefore held only if they are small."""

from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np

from skgwas._kernels import blocks, run_parallel
from skgwas.genotypes import MarkerMatrix, MatrixBuilder, Spool, StreamedMatrix
from skgwas.io._collector import Progress, batches

_DOSAGES_SHARE = 1 / 8  # of the room; hard calls get it all, since their kernels are many times faster than decoding


class IndexedFile(ABC):
    """`widths` has each site's number of alleles but the first, each of which is a marker."""

    def __init__(self, path: Path, n_samples: int, widths: np.ndarray) -> None:
        self.path, self.n_samples, self._stamp = path.absolute(), n_samples, _stamp(path)
        self.starts = np.concatenate([[0], np.cumsum(widths, dtype=np.int64)])

    @abstractmethod
    def _decode(self, sites: list[int], alleles: list[int], out: np.ndarray) -> None:
        """Write the dosages of each site's allele as a row, with NaN for missing calls. Threads call it at once."""

    def _dosages(self, columns: np.ndarray) -> np.ndarray:
        if _stamp(self.path) != self._stamp:
            raise ValueError(f"{self.path} has changed since these genotypes were read. Read it again.")
        sites, out = np.searchsorted(self.starts, columns, "right") - 1, np.empty((len(columns), self.n_samples), "f4")
        self._decode(sites.tolist(), (columns - self.starts[sites] + 1).tolist(), out)
        return out

    def matrix(self, room: float, progress: Progress | None) -> MarkerMatrix:
        """All the markers: in memory if they fit `room` bytes, and otherwise streamed."""
        builder, n_markers = MatrixBuilder(self.n_samples), int(self.starts[-1])
        shape, n_calls = (self.n_samples, n_markers), self.n_samples * n_markers
        for batch in batches(blocks(n_markers, builder.block_markers), 8):
            for values in run_parallel(lambda cut: self._dosages(np.arange(cut.start, cut.stop)), batch):
                if 2 * n_calls > _DOSAGES_SHARE * room and (n_calls / 4 > room or (np.floor(values) < values).any()):
                    return StreamedMatrix(Spool(self._dosages, shape), shape)
                builder.add(values)
            if progress is not None:
                progress(builder.n_markers)
        return builder.finish()


def _stamp(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_size, status.st_mtime_ns

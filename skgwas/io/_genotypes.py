"""Reading genotypes, whatever their format."""

from os import PathLike
from pathlib import Path

from skgwas.genotypes import Genotypes
from skgwas.io._bed import BedSource


def read_genotypes(path: str | PathLike[str]) -> Genotypes:
    """Open a PLINK file set, named by its prefix or by any of its three files.

    The .bed file is memory-mapped, not read. The effect allele is A1, the .bim file's fifth column.
    """
    path = Path(path).expanduser()
    return Genotypes(BedSource(path.with_suffix("") if path.suffix in (".bed", ".bim", ".fam") else path))

"""BGEN files."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skgwas.genotypes import Genotypes
from skgwas.io._collector import Collector, Progress, batches, require
from skgwas.io._ids import plink_ids
from skgwas.io._text import first_bytes, read_lines


def _sample_file_ids(path: Path, n_samples: int) -> pd.Index:
    names, _, *rows = [line.split() for line in read_lines(path) if line.strip()] + [[], []]
    rows = [row for row in rows if row]
    if len(rows) != n_samples or any(len(row) != len(names) for row in rows):
        raise ValueError(f"{path} must have two header lines, and a full line for each of {n_samples:,} samples.")
    second = 1 if names[1:2] == ["ID_2"] else 0
    return plink_ids(pd.Series([row[0] for row in rows]), pd.Series([row[second] for row in rows]))


def _dosages(variant: Any) -> np.ndarray:
    """The expected copies of each allele but the first. Haploid calls count as homozygous."""
    n_alleles, ploidy = len(variant.alleles), variant.ploidy
    if ploidy.max() > 2:
        raise ValueError(f"{variant.rsid} is polyploid, which is supported in VCF files only")
    if n_alleles == 2 and ploidy.min() == 2 and not variant.is_phased:
        return variant.alt_dosage[None]
    chances = variant.probabilities
    haploid = 2 * chances[:, :n_alleles]
    if ploidy.max() < 2:
        return haploid.T[1:]
    if variant.is_phased:
        diploid = chances[:, :n_alleles] + chances[:, n_alleles:]
    else:
        pairs = sorted(combinations_with_replacement(range(n_alleles), 2), key=lambda pair: pair[::-1])
        diploid = chances @ np.array([np.bincount(pair, minlength=n_alleles) for pair in pairs])
    return np.where(ploidy[:, None] == 2, diploid, haploid).T[1:]


def _sites(reader: Any) -> Iterator[tuple[list[tuple], np.ndarray]]:
    for number, variant in enumerate(reader, 1):
        first, *others = variant.alleles
        name = variant.rsid if variant.rsid not in ("", ".") else variant.varid or f"{variant.chrom}:{variant.pos}"
        markers = [(number, name, variant.chrom, str(variant.pos), allele, first, np.nan) for allele in others]
        yield markers, _dosages(variant)


def read_bgen(path: Path, progress: Progress | None) -> Genotypes:
    """Count every allele but the first. Samples are named by PREFIX.sample if it exists, or else by the file."""
    bgen = require("bgen", "Install skgwas with its extra: pip install '.[bgen]'", path)
    offset, header_size, n_variants, n_samples = np.frombuffer(first_bytes(path, 16).ljust(16), "<u4").tolist()
    size = path.stat().st_size
    if not 20 <= header_size <= offset <= size or 16 * n_variants > size or n_samples > 1000 * size:
        raise ValueError(f"{path} is truncated, or is not a BGEN file.")
    if (sample_file := path.with_suffix(".sample")).is_file():
        samples = _sample_file_ids(sample_file, n_samples)
    elif first_bytes(path, header_size + 4)[-1] & 0x80:
        samples = None
    else:
        raise FileNotFoundError(f"{path} does not name its samples, and {sample_file} does not exist.")
    try:
        with bgen.BgenReader(str(path), delay_parsing=True) as reader:
            collector, n_read = Collector(path, reader.samples if samples is None else samples, progress), 0
            for batch in batches(_sites(reader), collector.builder.block_markers):
                collector.builder.add(np.concatenate([values for _, values in batch]).clip(0, 2).round(4))
                collector.describe(marker for markers, _ in batch for marker in markers)
                n_read += len(batch)
    except (ValueError, RuntimeError, IndexError, OverflowError, MemoryError) as error:
        raise ValueError(f"{path} cannot be read as BGEN: {error}") from None
    if n_read != n_variants:
        raise ValueError(f"{path} is truncated: it has {n_read:,} of its {n_variants:,} variants.")
    return collector.finish()

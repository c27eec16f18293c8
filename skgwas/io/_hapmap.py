"""HapMap files, and other tables whose calls are letters."""

import logging
from functools import cache

import numpy as np

from skgwas._kernels import kernels
from skgwas.genotypes import Genotypes
from skgwas.io._collector import NO_ALLELE, Collector, Progress, alleles_seen, as_buffer, pair_table
from skgwas.io._table import MISSING
from skgwas.io._wide import Layout

logger = logging.getLogger(__name__)

_ALLELES = "ACGT+-"
_GAP = _ALLELES.index("-")
_HETEROZYGOTES = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}
_UNKNOWN = "NX?."


@cache
def _table() -> np.ndarray:
    numbers = {letter: k for k, letter in enumerate(_ALLELES)} | dict.fromkeys(_UNKNOWN, NO_ALLELE)
    singles = {letter: (k, k) for letter, k in numbers.items()} | dict.fromkeys("BDHVZ", (NO_ALLELE, NO_ALLELE))
    singles |= {code: (numbers[pair[0]], numbers[pair[1]]) for code, pair in _HETEROZYGOTES.items()}
    table = pair_table(numbers | {"I": numbers["+"], "D": _GAP, "0": NO_ALLELE}, singles)
    table[ord("N") << 8 | ord("A")] = 9 * NO_ALLELE
    return table


@cache
def _alleles(declared: str, seen: int) -> tuple[list[int], bool]:
    """A site's alleles with the uncounted one first, and whether a dash in it stands for a missing call."""
    letters = declared.upper().replace("I", "+").replace("D", "-") if set(declared[1::2]) <= set("/|") else ""
    listed = [_ALLELES.index(letter) for letter in dict.fromkeys(letters[::2]) if letter in _ALLELES]
    found = alleles_seen(seen)
    is_indel = _GAP in listed or (_GAP - 1 in found and not found & {0, 1, 2, 3})
    gap_is_missing = _GAP in found and not is_indel
    found -= {_GAP, _GAP - 1} if gap_is_missing else set()
    # Published files list alleles that no sample has, and omit others, so the calls come first.
    unseen = [allele for allele in listed if allele not in found][: max(2 - len(found), 0)]
    return [k for k in listed if k in found or k in unseen] + sorted(found - set(listed)), gap_is_missing


def _parse(lines: list[str], separator: str, codes: np.ndarray) -> np.ndarray:
    seen = np.empty(len(lines), np.uint64)
    kernels.parse_allele_pairs(*as_buffer(lines), ord(separator), False, _table(), codes, seen)
    return seen


def _parse_untidy(layout: Layout, line: int, calls: list[str], codes: np.ndarray) -> int:
    calls = ["N" if call in MISSING else call.upper() for call in calls]
    if not (seen := int(_parse(["\t".join(calls)], "\t", codes)[0])):
        bad = int(_parse(calls, "\t", np.empty((len(calls), 1), np.uint8)).argmin())
        raise ValueError(
            f"{layout.table.path}, line {line}: {calls[bad][:20]!r}, for sample {layout.labels[bad]!r}, is not a call "
            "such as A, R, AG or NN. Give polyploid calls as numbers or as VCF."
        )
    return seen


def read_letters(layout: Layout, progress: Progress | None) -> Genotypes:
    """Count the second of the listed alleles, or the later in the alphabet if none are listed."""
    collector, n_split = Collector(layout.table.path, layout.labels, progress), 0
    declared_at = layout.fields.get("alleles")
    for batch, leading, rests in layout.batches():
        codes = np.empty((len(batch), len(collector.samples)), np.uint8)
        markers: list[tuple] = []
        rows, counted = [], []
        for row, seen in enumerate(_parse(rests, layout.table.separator, codes).tolist()):
            line, cells = batch[row][0], leading[row]
            if not seen:
                if (tidy := layout.tidy(*batch[row])) is None:
                    continue
                cells = tidy.cells
                seen = _parse_untidy(layout, line, cells[layout.n_leading :], codes[row : row + 1])
            alleles, gap_is_missing = _alleles("" if declared_at is None else cells[declared_at], seen)
            if gap_is_missing:
                codes[row, (codes[row] // 8 == _GAP) | (codes[row] % 8 == _GAP)] = 9 * NO_ALLELE
            other = _ALLELES[alleles[0]] if alleles else "."
            n_split += len(alleles) > 2
            for allele in alleles[1:] or [len(_ALLELES)]:
                number = collector.builder.n_markers + len(markers)
                markers.append(layout.describe(line, cells, number, f"{_ALLELES}."[allele], other))
                rows.append(row)
                counted.append(allele)
        collector.add_pairs(codes, rows, counted)
        collector.describe(markers)
    if n_split:
        logger.info(
            "%s: %d sites have more than two alleles, and a column for each but the first", collector.path, n_split
        )
    return collector.finish()

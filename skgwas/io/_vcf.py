"""VCF and BCF files.

htslib reads them all, but spends most of its time on fields that a GWAS never uses.
So a text file is first tried as plain diploid calls, which is what most hold.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from skgwas._kernels import kernels
from skgwas.genotypes import LARGEST_DOSAGE, Genotypes
from skgwas.io._collector import (
    NO_ALLELE,
    Collector,
    Progress,
    alleles_seen,
    as_buffer,
    batches,
    line_batches,
    pair_table,
    require,
)
from skgwas.io._text import GZIP, first_bytes, read_lines

logger = logging.getLogger(__name__)

_QUALITY = re.compile(r"(?:^|;)(?:INFO|R2|DR2)=([\d.eE+,-]+)")
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def describe_site(line: int, chromosome: str, position: str, name: str, ref: str, alt: str, info: str) -> list[tuple]:
    """A marker for each alternative allele. A site with no name is called chromosome:position."""
    name = f"{chromosome}:{position}" if name == "." else name
    alternatives = alt.split(",")
    found = _QUALITY.search(info)
    try:
        scores = [float(score) for score in found[1].split(",")] if found else [np.nan]
    except ValueError:
        scores = [np.nan]
    scores = scores if len(scores) == len(alternatives) else scores[:1] * len(alternatives)
    return [
        (line, name, chromosome, position, allele, ref, score)
        for allele, score in zip(alternatives, scores, strict=True)
    ]


def _require_whole(path: Path) -> None:
    """Blocked gzip that is cut between two blocks decompresses without complaint."""
    head = first_bytes(path, 14)
    if head.startswith(GZIP) and head[12:] == b"BC":
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - len(_BGZF_END), 0))
            if file.read() != _BGZF_END:
                raise ValueError(f"{path} is truncated: it lacks the end-of-file block that bgzip writes.")


def _read_header(path: Path, lines: Iterator[str]) -> tuple[list[str], int]:
    """The samples, and the number of the line that names them."""
    for number, line in enumerate(lines, 1):
        if line.startswith("#CHROM"):
            if "\t" not in line:
                raise ValueError(f"{path}, line {number}: the columns of a VCF file must be separated by tabs.")
            return line.rstrip().split("\t")[9:], number
        if not line.isspace() and not line.startswith("#"):
            break
    raise ValueError(f"{path} has no #CHROM line above its records.")


def _read_plain(collector: Collector, lines: Iterator[str], first_line: int) -> bool:
    """False at the first record that is not diploid calls alone, or that may be at fault."""
    table = pair_table({str(k): k for k in range(NO_ALLELE)} | {".": NO_ALLELE}, {".": (NO_ALLELE, NO_ALLELE)})
    highest = cache(lambda seen: max(alleles_seen(seen), default=0))
    for batch in line_batches(lines, first_line):
        records = [line.split("\t", 9) for _, line in batch]
        if any(len(cells) < 10 or cells[8][:2] != "GT" or ":DS" in cells[8] for cells in records):
            return False
        codes, seen = np.empty((len(batch), len(collector.samples)), np.uint8), np.empty(len(batch), np.uint64)
        kernels.parse_allele_pairs(*as_buffer([cells[9] for cells in records]), ord("\t"), True, table, codes, seen)
        markers, rows = [], []
        alleles: list[int] = []
        for row, ((line, _), cells, pairs) in enumerate(zip(batch, records, seen.tolist(), strict=True)):
            site = describe_site(line, cells[0], cells[1], cells[2], cells[3], cells[4], cells[7])
            if not pairs or not highest(pairs) <= len(site) < NO_ALLELE:
                return False
            markers += site
            rows += [row] * len(site)
            alleles += range(1, len(site) + 1)
        collector.add_pairs(codes, rows, alleles)
        collector.describe(markers)
    return True


def _dosages(record: Any, n_alleles: int) -> tuple[np.ndarray, int]:
    """Copies of each alternative allele by sample, and the site's ploidy. Haploid males count as homozygous."""
    values, ploidy, own = None, 2, np.array(2)
    if "GT" in record.FORMAT:
        calls = record.genotype.array().T[:-1].copy()
        if calls.max() > n_alleles:
            raise ValueError(f"a call has allele {calls.max()}, but ALT lists {n_alleles}")
        own, unknown = (calls != -2).sum(axis=0), (calls == -1).any(axis=0)
        ploidy = int(own.max(where=~unknown, initial=0)) or (0 if "DS" not in record.FORMAT else max(len(calls), 2))
        own = np.where(unknown | (own == 0), max(ploidy, 1), own)
        values = np.array([(calls == allele + 1).sum(axis=0) for allele in range(n_alleles)], np.float32)
        values[:, unknown | (calls[0] == -2)] = np.nan
    if "DS" in record.FORMAT:
        given = record.format("DS")
        if given.dtype.kind not in "fi":  # not declared in the header
            given = np.array([[np.nan if x in ("", ".") else float(x) for x in str(cell).split(",")] for cell in given])
        given = np.where(given < -1e9, np.nan, given).T
        if len(given) == n_alleles:
            if (given < -0.01).any() or (given > max(ploidy, 2) + 0.01).any():
                raise ValueError(f"DS lies outside 0 to {max(ploidy, 2)}")
            own = np.where(np.fmax.reduce(given) > own + 0.01, 2, own)  # some programs write haploids as 0 to 2
            values = given.clip(0, own) if values is None else np.where(np.isnan(given), values, given.clip(0, own))
        elif values is None:
            raise ValueError("DS needs one value for each alternative allele")
    assert values is not None
    if ploidy > LARGEST_DOSAGE:
        raise ValueError(f"the ploidy is above {LARGEST_DOSAGE}")
    return (values * (max(ploidy, 2) / own)).astype(np.float32), ploidy


def _records(path: Path, reader: Any, counts: Counter) -> Iterator[tuple[list[tuple], np.ndarray, int]]:
    number, place = 0, "the header"
    while True:
        try:
            record = next(reader, None)
        except Exception as error:  # cyvcf2 raises nothing more specific
            raise ValueError(f"{path} is truncated or damaged at record {number + 1:,}, after {place}.") from error
        if record is None:
            return
        number, place = number + 1, f"{record.CHROM}:{record.POS}"
        if not {"GT", "DS"} & set(record.FORMAT):
            counts["skipped"] += 1
            continue
        counts["dosages"] += "DS" in record.FORMAT
        scores = [record.INFO.get(key) for key in ("INFO", "R2", "DR2")]
        info = next((f"R2={','.join(map(str, np.ravel(score)))}" for score in scores if score is not None), "")
        alt = ",".join(record.ALT) or "."
        site = describe_site(number, record.CHROM, str(record.POS), record.ID or ".", record.REF, alt, info)
        try:
            yield site, *_dosages(record, len(site))
        except Exception as error:
            raise ValueError(f"{path}, record {number:,} ({place}): {error}.") from None


def _read_with_htslib(path: Path, progress: Progress | None) -> Genotypes:
    cyvcf2 = require("cyvcf2", "On Windows, use WSL or convert the file with plink2 --make-bed.", path)
    cyvcf2.cyvcf2.set_htslib_log_level(0)
    try:
        reader = cyvcf2.VCF(str(path.absolute()))
    except Exception as error:
        raise ValueError(f"{path} does not start with a valid VCF header.") from error
    collector, ploidies, counts = Collector(path, reader.samples, progress), [], Counter[str]()
    for batch in batches(_records(path, reader, counts), collector.builder.block_markers):
        collector.builder.add(np.concatenate([values for _, values, _ in batch]))
        collector.describe(marker for site, _, _ in batch for marker in site)
        ploidies += [ploidy for site, _, ploidy in batch for _ in site]
    reader.close()
    if counts["skipped"] and not ploidies:
        raise ValueError(f"{path} holds no genotypes: no record has a GT or DS field.")
    if counts["skipped"]:
        logger.warning("%s: %d records have neither GT nor DS, and are skipped", path, counts["skipped"])
    if counts["dosages"]:
        logger.info("%s: using the dosages (DS) of %d records", path, counts["dosages"])

    tally = Counter(ploidy for ploidy in ploidies if ploidy)
    usual = max(tally, key=lambda ploidy: (tally[ploidy], ploidy), default=2)
    if (factors := usual / np.maximum(ploidies, 2)).size and (factors != 1).any():
        collector.builder.rescale(factors)
    if set(tally) - {2}:
        others = tally.total() - tally[usual]
        logger.info(
            "%s: dosages run from 0 to %d; %d markers of another ploidy are scaled to that", path, usual, others
        )
    return collector.finish((0, usual))


def read_vcf(path: Path, is_text: bool, progress: Progress | None) -> Genotypes:
    """Count each ALT allele, from DS where a record has it and otherwise from GT."""
    _require_whole(path)
    if is_text:
        lines = read_lines(path)
        samples, header_line = _read_header(path, lines)
        collector = Collector(path, samples, progress)
        if _read_plain(collector, lines, header_line + 1):
            return collector.finish()
    return _read_with_htslib(path, progress)

"""Compare quality control with PLINK's, and the readers with its exports, on any .bed file sets.

Usage: python against_plink.py PREFIX...    Needs plink1.9, plink2 and bcftools on the PATH.
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import skgwas
from skgwas.feature_selection import QualityLimits, panel_failures

FILTERS = {
    "--mind 0.025": {"min_sample_call_rate": 0.975},
    "--geno 0": {"min_call_rate": 1},
    "--geno 0.05": {"min_call_rate": 0.95},
    "--maf 0.01": {"min_maf": 0.01},
    "--hwe 1e-5 include-nonctrl": {"min_hwe_p": 1e-5},
}
PRUNING = {"50 5 0.3": {}, "200 17 0.3": {"window": 200, "step": 17}, "500kb 1 0.3": {"window_kb": 500}}
EXPORTS = {
    "vcf.gz": "--export vcf bgz",
    "pgen": "--make-pgen",
    "bgen": "--export bgen-1.2",
    "raw": "--export A",
    "traw": "--export A-transpose",
}


def loci(X: skgwas.Genotypes, y: np.ndarray) -> list[int]:
    return sorted(skgwas.ILSBL().fit(skgwas.MarkerFilter().fit_transform(X), y).loci_.index)


def compare(prefix: str, out: Path) -> None:
    def run(program: str, options: str) -> None:
        command = [program, "--bfile", prefix, "--threads", "1", "--memory", "1000", "--out", str(out)]
        subprocess.run(command + options.split(), check=True, capture_output=True)

    X = skgwas.read_genotypes(prefix)
    for options, limits in FILTERS.items():
        run("plink1.9", f"{options} --allow-no-sex --make-bed")
        theirs, (samples, markers) = skgwas.read_genotypes(f"{out}.bed"), panel_failures(X, QualityLimits(**limits))
        ours = X[samples == "", markers == ""]
        assert ours.samples.equals(theirs.samples), options
        assert ours.markers["marker"].equals(theirs.markers["marker"]), options
        print(f"  {options}: the same {len(ours):,} samples and {ours.shape[1]:,} markers")
    for options, settings in PRUNING.items():
        run("plink1.9", f"--allow-no-sex --indep-pairwise {options}")
        kept = skgwas.LDPruner(0.3, **settings).fit(X).get_feature_names_out().tolist()
        assert kept == Path(f"{out}.prune.in").read_text().split(), options
        print(f"  --indep-pairwise {options}: the same {len(kept):,} markers")

    run("plink2", "--make-king square bin")
    with warnings.catch_warnings(action="ignore"):
        king, reference = skgwas.king_kinship(X).to_numpy(), np.fromfile(f"{out}.king.bin").reshape(len(X), -1)
    pairs = ~np.eye(len(X), dtype=bool)
    assert (np.isfinite(king) == np.isfinite(reference))[pairs].all()
    difference = np.nanmax(np.abs(king - reference))
    assert difference < 1e-6
    print(f"  KING: largest difference {difference:.1g}; {np.isnan(king[pairs]).mean():.0%} of pairs undefined in both")

    for options in EXPORTS.values():
        run("plink2", options)
    subprocess.run(["bcftools", "view", "-Ob", f"{out}.vcf.gz", "-o", f"{out}.bcf"], check=True)
    y = skgwas.datasets.make_trait(X, n_loci=3)[0].to_numpy()
    expected, values = loci(X, y), np.asarray(X)
    for suffix in (*EXPORTS, "bcf"):
        Y = skgwas.read_genotypes(f"{out}.{suffix}")
        swapped = (Y.markers["effect_allele"] == X.markers["other_allele"]).to_numpy()
        assert np.array_equal(np.where(swapped, 2 - np.asarray(Y), np.asarray(Y)), values, equal_nan=True), suffix
        assert loci(Y, y) == expected, suffix
        print(f"  .{suffix}: the same dosages, and the same {len(expected)} loci of a simulated trait")


if __name__ == "__main__":
    for prefix in sys.argv[1:]:
        print(prefix)
        with tempfile.TemporaryDirectory() as folder:
            compare(prefix, Path(folder, "out"))

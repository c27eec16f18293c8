"""Check the ensembles at full size: noise, planted loci, and clumps against PLINK 1.9's.

Run as `python examples/validation/ensembles.py [noise] [loci] [clumps] [--panel PREFIX]`.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import skgwas
from skgwas import EnsembleGWAS, LassoScreen, MarkerScan, MutualInfoScreen, RidgeScreen
from skgwas.datasets import make_genotypes, make_trait
from skgwas.metrics import match_loci
from skgwas.prediction import clump


def noise(_: str | None) -> None:
    X, y = make_genotypes(1282, 70_000), np.random.default_rng(1).normal(size=1282)
    screens = {
        "lasso": LassoScreen(max_markers=5000),
        "elastic net": None,
        "elastic net, alpha 0.0033": LassoScreen(0.0033, 0.5, max_markers=5000),
        "ridge": RidgeScreen(),
        "mutual information": MutualInfoScreen(),
    }
    for name, screen in screens.items():
        model = EnsembleGWAS(screen).fit(X, 35 * y)  # about the spread of LDL in mg/dL
        print(f"noise, {name}: cv_r2_ {model.cv_r2_:.3f} with {model.support_.sum():,} markers", flush=True)
        assert model.cv_r2_ < 0.02


def loci(prefix: str | None) -> None:
    if prefix is None:
        X = make_genotypes(2000, 200_000, 10, 4, 0.05, 100)
        y, causal = make_trait(X, n_loci=10)
    else:
        X, y = skgwas.align(skgwas.read_genotypes(prefix), skgwas.read_phenotypes(f"{prefix}.pheno.tsv")["trait"])
        causal = np.flatnonzero(X.markers["marker"].isin(pd.read_table(f"{prefix}.truth.tsv")["marker"]))
    model = EnsembleGWAS().fit(X, y)
    found = [int(match_loci(X, model.importances_.head(top), causal).any().sum()) for top in (100, 20)]
    print(f"loci: {found[0]} of 10 in the top 100, {found[1]} in the top 20; cv_r2_ {model.cv_r2_:.3f}")
    assert found[0] >= 7


def clumps(_: str | None) -> None:
    for inbred in (True, False):
        X = make_genotypes(500, 20_000, inbred=inbred)
        scan = MarkerScan().fit(X, make_trait(X)[0]).results_.dropna(subset="p_value")
        # Markers in perfect LD tie, and each program has its own rule for ties.
        scan = scan[["marker"]].assign(p_value=scan["p_value"].rank(method="first", pct=True))
        with tempfile.TemporaryDirectory() as folder:
            skgwas.write_bed(X, Path(folder, "panel"))
            scan.to_csv(Path(folder, "scan"), sep=" ", header=["SNP", "P"], index=False)
            options = "--bfile panel --clump scan --clump-p1 0.05 --clump-p2 0.05 --clump-r2 0.1 --clump-kb 250"
            subprocess.run(["plink1.9", *options.split()], cwd=folder, check=True, capture_output=True)
            theirs = set(pd.read_table(Path(folder, "plink.clumped"), sep=r"\s+")["SNP"])
        ours = set(X.markers["marker"][clump(X, scan, 0.05)])
        kind = "inbred" if inbred else "outbred"
        print(f"clumps, {kind}: ours {len(ours)}, PLINK's {len(theirs)}, shared {len(ours & theirs)}")
        assert ours == theirs or not inbred  # with heterozygotes, PLINK estimates the r2 of haplotypes


if __name__ == "__main__":
    checks = {check.__name__: check for check in (noise, loci, clumps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"any of: {', '.join(checks)}")
    parser.add_argument("--panel", help="for loci: a PLINK prefix with PREFIX.pheno.tsv and PREFIX.truth.tsv")
    arguments = parser.parse_args()
    for name in arguments.checks or checks:
        checks[name](arguments.panel)

"""Compare the single-marker scan with GEMMA's exact mixed model on the rice panel.

Usage: against_gemma.py DATA_FOLDER [TRAIT ...], with `gemma` on the PATH.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import skgwas


def run_gemma(X: skgwas.Genotypes, y: pd.Series) -> tuple[float, pd.Series]:
    with tempfile.TemporaryDirectory() as folder:
        skgwas.write_bed(X, Path(folder, "rice"))
        y.to_csv(Path(folder, "trait"), index=False, header=False)
        for step in ("-gk 1", "-lmm 1 -k output/result.cXX.txt"):
            command = f"gemma -bfile rice -p trait -maf 0 {step}".split()
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        log = Path(folder, "output/result.log.txt").read_text()
        tests = pd.read_csv(Path(folder, "output/result.assoc.txt"), sep="\t", index_col="rs")
    return float(re.findall(r"pve estimate in the null model = (\S+)", log)[0]), tests["p_wald"]


if __name__ == "__main__":
    folder = Path(sys.argv[1], "rice44k")
    genotypes, traits = (
        skgwas.read_genotypes(folder / "rice413_filled"),
        skgwas.read_phenotypes(folder / "phenotypes.tsv"),
    )
    print("| trait | heritability | GEMMA's | correlation of -log10 p |\n|---|---|---|---|")
    for name in sys.argv[2:] or ["Plant_height", "Seed_width", "Amylose_content", "Florets_per_panicle"]:
        X, y = skgwas.align(genotypes, traits[name])
        X = skgwas.MarkerFilter().fit_transform(X)
        scan, (heritability, theirs) = skgwas.MarkerScan(auto_rank=False).fit(X, y), run_gemma(X, y)
        correlation = np.log(scan.results_.set_index("marker")["p_wald"]).corr(np.log(theirs))
        print(f"| {name} | {scan.heritability_:.4f} | {heritability:.4f} | {correlation:.4f} |")

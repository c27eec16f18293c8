"""panicle_loci.py FarmCPU|BLINK: PANICLE with three components and Bonferroni's threshold, for study.py."""

import sys

import numpy as np
import panicle

genotypes, _, markers = panicle.load_genotype_file("panel.bed", file_format="plink")
fit, components = getattr(panicle, f"PANICLE_{sys.argv[1]}"), np.loadtxt("components")
with open("found", "w") as found:
    for trait, y in enumerate(np.loadtxt("traits", ndmin=2).T):
        p = fit(np.column_stack([np.arange(len(y)), y]), genotypes, markers, CV=components, verbose=False).pvalues
        for column in np.argsort(np.nan_to_num(p, nan=1))[:60]:
            print(trait, column, -np.log10(max(p[column], 1e-300)), int(p[column] <= 0.05 / len(p)), file=found)

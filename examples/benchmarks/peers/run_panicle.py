"""run_panicle.py PREFIX farmcpu|blink|mlm THREADS: PANICLE on PREFIX.pheno.tsv, writing no file."""

import sys

import numpy as np
import panicle

prefix, method, threads = sys.argv[1], sys.argv[2], int(sys.argv[3])
genotypes, _, markers = panicle.load_genotype_file(f"{prefix}.bed", file_format="plink")
y = np.loadtxt(f"{prefix}.pheno.tsv", skiprows=1, usecols=1)
phenotype = np.column_stack([np.arange(len(y)), y])
if method == "mlm":
    kinship = panicle.PANICLE_K_VanRaden(genotypes, verbose=False)
    panicle.PANICLE_MLM(phenotype, genotypes, K=kinship, cpu=threads, verbose=False)
else:
    components = panicle.PANICLE_PCA(M=genotypes, pcs_keep=3, verbose=False)
    fit = panicle.PANICLE_FarmCPU if method == "farmcpu" else panicle.PANICLE_BLINK
    fit(phenotype, genotypes, markers, CV=components, cpu=threads, verbose=False)

"""Error rates, power and accuracy for several environments, dominance and interactions.

    python examples/validation/trials.py DATA [part ...] [--traits N] [--seed S]

The parts are levels, common, effects, power, wheat and gemma. The last needs `gemma` on the path.
"""

import argparse
import shlex
import subprocess
import tempfile
import warnings
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from _panels import f2, print_table, rate

import skgwas
from skgwas.association import METHODS, Rule, find_joint_loci, find_loci
from skgwas.datasets import make_genotypes
from skgwas.mixed_model import Formula, Table

LEVELS, LINKED_R2 = (0.05, 1e-3, 1e-4), 0.3


@cache
def panel(data: Path, name: str) -> skgwas.Genotypes:
    if name == "F2":
        return f2(np.random.default_rng(0))
    X = skgwas.read_genotypes(data / "drops/drops")[:, ::14] if name == "maize" else make_genotypes(250, 3000, fst=0.1)
    return skgwas.MarkerFilter(0.01).fit_transform(X)


def polygenic(generator, matrix, size: int) -> np.ndarray:
    values = matrix.dot(generator.normal(size=(matrix.shape[1], size)))
    return values / np.sqrt(values.var(axis=0).mean())


def trial(generator, X, size: int, hard: bool, dominance: bool = False) -> np.ndarray:
    """Half of the variance is genetic, with a correlation of 0.6 between environments, and that of the noise is 0.3.

    A `hard` trial has exponential noise, twice as large in a quarter of the lines that are related, and deviations
    from 1 to 3 times the first environment's.
    """

    def correlated(parts: np.ndarray, correlation: float) -> np.ndarray:
        return np.sqrt(correlation) * parts[:, :1] + np.sqrt(1 - correlation) * parts[:, 1:]

    shape, genetic = (len(X), size + 1), correlated(polygenic(generator, X.matrix, size + 1), 0.6)
    if dominance:
        genetic = 0.85 * genetic + 0.5 * correlated(polygenic(generator, X.matrix.homozygosity(), size + 1), 0.6)
    if not hard:
        return genetic + correlated(generator.normal(size=shape), 0.3)
    axis = skgwas.kinship(X).to_numpy() @ generator.normal(size=len(X))
    sizes = np.where(axis > np.quantile(axis, 0.75), 1.5, 0.75)[:, None]
    return (genetic + sizes * correlated(generator.exponential(size=shape) - 1, 0.3)) * np.linspace(1, 3, size)


def with_gaps(generator, Y: np.ndarray) -> np.ndarray:
    """A third of the cells are missing, and every line keeps one."""
    size = Y.shape[1]
    lost = generator.random(Y.shape) < size / 3 / (size - 1)
    lost[np.arange(len(Y)), generator.integers(size, size=len(Y))] = False
    return np.where(lost, np.nan, Y)


def joint(X, Y, gene_action: str = "additive"):
    return find_joint_loci(X, Table.of(X, Y), Formula.of(), Rule(gene_action=gene_action))[0]


def null_row(findings: list, names: list[str]) -> dict[str, str]:
    """Each test's share of markers under each level, over that level, and the share of traits with a locus."""
    row = {}
    for name in ["p_value", *names]:
        p = np.concatenate([each.tests.more.get(name, np.exp(each.tests.log_p)) for each in findings])
        row[name] = ", ".join(f"{np.mean(p[~np.isnan(p)] < level) / level:.2f}" for level in LEVELS)
    return row | {"traits with a locus": rate(sum(len(each.loci) > 0 for each in findings), len(findings), 0.05)}


def levels(data: Path, n_traits: int, generator) -> None:
    cells, names = {}, ["p_common", "p_interaction"]
    for size in (2, 4, 10):
        for kind in ("complete, normal", "hard", "hard, with dominance"):
            hard, dominance = "hard" in kind, "dominance" in kind
            X = panel(data, "outbred" if dominance else "maize")
            tables = (trial(generator, X, size, hard, dominance) for _ in range(n_traits // (1 + dominance)))
            action = "genotypic" if dominance else "additive"
            found = [joint(X, with_gaps(generator, Y) if hard else Y, action) for Y in tables]
            cells[str(size), kind] = null_row(found, names)
    print_table("Trials with no locus", cells, ("environments", "trial"))


def planted(generator, X, Y: np.ndarray, columns: np.ndarray, effects: np.ndarray) -> np.ndarray:
    markers = X.matrix.centred(columns)
    return Y + (markers / markers.std(axis=1, keepdims=True)).T @ effects


def common_markers(generator, X, count: int) -> np.ndarray:
    return generator.choice(np.flatnonzero(np.abs(X.matrix.allele_frequency() - 0.5) < 0.4), count, replace=False)


def common(data: Path, n_traits: int, generator) -> None:
    cells, X = {}, panel(data, "maize")
    for size in (2, 4, 10):
        p = []
        for _ in range(n_traits):
            column = common_markers(generator, X, 1)
            Y = planted(generator, X, trial(generator, X, size, True), column, np.full((1, size), 0.9))
            findings = joint(X, with_gaps(generator, Y))
            own = findings.loci["p_interaction"].get(column[0], np.nan)
            p.append((findings.tests.more["p_interaction"][column[0]], own))
        counts = zip(np.sum(np.array(p) < 0.05, axis=0), np.sum(~np.isnan(p), axis=0), strict=True)
        rates = (f"{rate(hits, total, 0.05)} of {total}" for hits, total in counts)
        cells[str(size), "hard"] = dict(zip(("in the scan", "as a reported locus"), rates, strict=True))
    print_table("A locus with a common effect: p_interaction under 0.05", cells, ("environments", "trial"))


def effects(data: Path, n_traits: int, generator) -> None:
    cells = {}
    for name, kind in (("outbred", "normal"), ("outbred", "skewed"), ("outbred", "two-valued"), ("F2", "skewed")):
        X, rule = panel(data, name), Rule(gene_action="genotypic")
        traits = (trial(generator, X, 1, kind == "skewed", True)[:, 0] for _ in range(n_traits))
        traits = (1.0 * (y > 1) if kind == "two-valued" else y for y in traits)
        found = [find_loci(X, y, Formula.of(), METHODS["embbi"], rule) for y in traits]
        cells[name, kind] = null_row(found, ["p_additive", "p_dominance"])
    print_table("Genotypic tests of one trait with no locus", cells, ("panel", "trait"))

    cells, X = {}, panel(data, "maize")
    for covariate, kind in (("group", "normal"), ("group", "skewed"), ("group", "two-valued"), ("slope", "normal")):
        found = []
        for _ in range(n_traits):
            values = 1.0 * (generator.random(len(X)) < 0.25) if covariate == "group" else generator.normal(size=len(X))
            noise = generator.exponential(size=len(X)) - 1 if kind == "skewed" else generator.normal(size=len(X))
            shared, changing = polygenic(generator, X.matrix, 2).T
            y = shared + values * (1 + changing / 2) + noise * (2**values if covariate == "group" else 1.5**values)
            y = 1.0 * (y > 1) if kind == "two-valued" else y
            found.append(
                find_loci(X.with_covariates({"c": values}), y, Formula.of(), METHODS["embbi"], Rule(interaction="c"))
            )
        cells[covariate, kind] = null_row(found, ["p_common", "p_interaction"])
    print_table("Interactions of one trait with no locus, under uneven noise", cells, ("covariate", "trait"))


def power(data: Path, n_traits: int, generator) -> None:
    """Three loci have a common effect, and three a changing one. Each has a share of the variance, on average."""
    cells, X = {}, panel(data, "maize")

    def single(y: np.ndarray, fdr: float) -> np.ndarray:
        at = ~np.isnan(y)
        return find_loci(X[at], y[at], Formula.of(), METHODS["ilsbl"], Rule(fdr)).loci.index.to_numpy(int)

    for share, (size, gaps) in product((0.025, 0.05), ((4, False), (10, False), (4, True))):
        counts = {name: np.zeros(2) for name in ("joint", "line means", "separate runs")}
        for _ in range(n_traits):
            columns, changing = common_markers(generator, X, 6), generator.normal(size=(3, size))
            changing /= np.sqrt(np.mean(changing**2, axis=1, keepdims=True))
            Y = planted(
                generator,
                X,
                trial(generator, X, size, False),
                columns,
                np.sqrt(2 * share / (1 - 6 * share)) * np.vstack([np.ones((3, size)), changing]),
            )
            Y = with_gaps(generator, Y) if gaps else Y
            reported = {
                "joint": joint(X, Y).loci.index.to_numpy(int),
                "line means": single(np.nanmean(Y - np.nanmean(Y, axis=0), axis=1), 0.05),
                "separate runs": np.unique(np.concatenate([single(y, 0.05 / size) for y in Y.T])),
            }
            for name, loci in reported.items():
                chromosomes = X.places[0]
                linked = X.matrix.correlations(loci, columns) ** 2 * np.equal.outer(
                    chromosomes[loci], chromosomes[columns]
                )
                counts[name] += (linked >= LINKED_R2).any(axis=0).sum(), (linked < LINKED_R2).all(axis=1).sum()
        row = {
            name: f"{true / n_traits:.2f}, {false / max(true + false, 1):.1%}" for name, (true, false) in counts.items()
        }
        ratio = counts["joint"][0] / max(counts["line means"][0], counts["separate runs"][0])
        cells[f"{share:.1%}", f"{size}{', a third missing' * gaps}"] = row | {"ratio": f"{ratio:.2f}"}
    print_table("True loci of six, and the false share", cells, ("each locus", "environments"))


def wheat(data: Path, n_traits: int, generator) -> None:
    X, folder = skgwas.read_genotypes(data / "wheat599/markers.csv.gz"), data / "wheat599"
    Y, folds = (pd.read_csv(folder / name, index_col=0).loc[X.samples] for name in ("yield.csv", "folds.csv"))
    seen = {"seen in the others": "vanraden", "the same, on a Gaussian kernel": "gaussian"}
    held_out = {name: np.zeros(Y.shape) for name in ("each alone", "new lines", *seen)}
    for fold in np.unique(folds):
        test, gblup = (folds["fold"] == fold).to_numpy(), skgwas.MixedModelRegressor()
        held_out["new lines"][test] = gblup.fit(X[~test], Y[~test]).predict(X[test])
        for column, name in enumerate(Y):
            held_out["each alone"][test, column] = gblup.fit(X[~test], Y[name][~test]).predict(X[test])
            for label, kinship in seen.items():
                model = skgwas.MixedModelRegressor(kinship=kinship).fit(X, Y.assign(**{name: Y[name].mask(test)}))
                held_out[label][test, column] = model.predict(X[test])[:, column]
    cells = {
        ("wheat", name): {
            column: f"{np.corrcoef(Y[column], own)[0, 1]:.3f}" for column, own in zip(Y, values.T, strict=True)
        }
        for name, values in held_out.items()
    }
    print_table("Held-out correlations", cells)


def gemma(data: Path, n_traits: int, generator) -> None:
    X = skgwas.read_genotypes(data / "drops/drops")
    table, cells = skgwas.read_phenotypes(data / "drops/yield_wide.csv").loc[X.samples], {}
    for Y in (table.iloc[:, :4], table.iloc[:, 6:]):
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(f"{folder}/y.txt", Y)
            np.savetxt(f"{folder}/k.txt", skgwas.kinship(X))
            command = shlex.split("-p y.txt -k k.txt -lmm 3 -n 1 2 3 4 -maf 0 -o out -bfile")
            subprocess.run(
                ["gemma", *command, (data / "drops/drops").absolute()], cwd=folder, check=True, capture_output=True
            )
            theirs = pd.read_csv(f"{folder}/output/out.assoc.txt", sep="\t", index_col="rs")["p_score"]
        ours = skgwas.MultiTraitGWAS().fit(X, Y).scan_.set_index("marker")["neg_log_10_p_value"]
        cells["maize", " ".join(Y)] = {"correlation of -log10 p": f"{ours.corr(-np.log10(theirs)):.4f}"}
    print_table("Against GEMMA's score test", cells, ("panel", "environments"))


PARTS = {part.__name__: part for part in (levels, common, effects, power, wheat, gemma)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--traits", type=int, help="for each cell  [default: 100; 60 for common, and 30 for power]")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.parts:
        n_traits = options.traits or {"common": 60, "power": 30}.get(name, 100)
        PARTS[name](options.data, n_traits, np.random.default_rng(options.seed))

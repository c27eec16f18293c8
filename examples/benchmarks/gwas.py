"""A whole GWAS, the kinship and the lasso screen, against their peers.

Needs JanusX and PANICLE (their `jx` and `python` in --peers), celer, and Rscript with glmnet.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import AVX2, PEER_SCRIPTS, Bench, Row, Timing, main, panel_files
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold

from skgwas import LassoScreen

TIME_KINSHIP = """
import sys, timeit, numpy as np, skgwas
prefix, repeats = sys.argv[1], int(sys.argv[2])
print(min(timeit.repeat(lambda: skgwas.kinship(skgwas.read_genotypes(prefix)), number=1, repeat=repeats)))
Z = np.nan_to_num(np.asarray(skgwas.read_genotypes(prefix), dtype=np.float32), copy=False)
print(min(timeit.repeat(lambda: Z @ Z.T, number=1, repeat=repeats)))
"""


def skgwas_run(name: str) -> list:
    return [
        sys.executable,
        "-m",
        "skgwas",
        "run",
        f"{name}.bed",
        f"{name}.pheno.tsv",
        "--out",
        "out",
        "--no-plots",
    ]


def peer_commands(bench: Bench, name: str) -> dict[str, list]:
    janusx = [bench.program("jx"), "gwas", "-bfile", name, "-p", f"{name}.pheno.tsv", "-t", bench.threads]
    panicle = [Path(bench.program("jx")).with_name("python"), PEER_SCRIPTS / "run_panicle.py", name]
    return {
        "JanusX FarmCPU": [*janusx, "-farmcpu", "-q", 3],
        "PANICLE FarmCPU": [*panicle, "farmcpu", bench.threads],
        "PANICLE BLINK": [*panicle, "blink", bench.threads],
        "JanusX mixed model": [*janusx, "-fvlmm"],
        "PANICLE mixed model": [*panicle, "mlm", bench.threads],
    }


def _whole_gwas(bench: Bench, name: str, env: dict[str, str]) -> Row:
    files, repeats = panel_files(bench.panel(name)), None if name == "S" else 1
    commands = {peer: command for peer, command in peer_commands(bench, name).items() if "mixed" not in peer}
    peers = {peer: bench.time_process(command, files, env, repeats) for peer, command in commands.items()}
    job = f"`skgwas run --no-plots` on {name}" + (", AVX2 on both sides" if env else "")
    return Row(job, bench.time_process(skgwas_run(name), files, env), peers)


def whole_gwas(bench: Bench) -> Iterator[Row]:
    for name in ("S", "M", "W"):
        yield _whole_gwas(bench, name, {})


def whole_gwas_avx2(bench: Bench) -> Iterator[Row]:
    yield _whole_gwas(bench, "M", AVX2)


def kinship(bench: Bench) -> Iterator[Row]:
    for job, name, env in (("M", "M", {}), ("M, AVX2 on both sides", "M", AVX2), ("M, 2% missing", "Mm", {})):
        command = [sys.executable, "-c", TIME_KINSHIP, bench.panel(name), bench.repeats]
        ours, syrk = map(float, bench.output(command, env).split())
        yield Row(f"kinship on {job}", Timing(ours), {"float32 syrk, decoding apart": Timing(syrk)})


def lasso(bench: Bench) -> Iterator[Row]:
    """The peers get standardised arrays, and only the stretch of the path that we cross-validated."""
    import celer

    X, y = bench.load("M")
    screen = LassoScreen(min_markers=0).fit(X, y)
    ours = bench.time_call(lambda: LassoScreen(min_markers=0).fit(*bench.load("M")))
    Z, y = np.asarray(X), np.array(y - y.mean())
    scales = Z.std(axis=0)
    Z -= Z.mean(axis=0)
    Z /= np.where(scales > 0, scales, 1)

    def objective(coef: np.ndarray) -> float:
        return np.mean((y - Z @ coef) ** 2) / 2 + screen.alpha_ * np.abs(coef).sum()

    def scikit_learn() -> None:
        solutions["scikit-learn"] = LassoCV(alphas=screen.alphas_, cv=5, fit_intercept=False).fit(Z, y).coef_

    def celer_folds() -> None:
        for training, _ in KFold(5).split(y):
            celer.celer_path(np.asfortranarray(Z[training]), y[training], "lasso", alphas=screen.alphas_, tol=1e-4)
        solutions["celer"] = celer.celer_path(Z, y, "lasso", alphas=[screen.alpha_], tol=1e-4)[1][:, 0]

    solutions = {}
    peers = {"scikit-learn": bench.time_call(scikit_learn, 1), "celer": bench.time_call(celer_folds, 1)}
    with tempfile.TemporaryDirectory() as folder:
        for name, values in {"x": Z.T, "y": y, "alphas": screen.alphas_}.items():
            values.tofile(Path(folder, name))
        command = [bench.program("Rscript"), PEER_SCRIPTS / "glmnet.R", folder, *Z.shape, screen.alpha_]
        peers["glmnet"] = Timing(float(bench.output(command)))
        solutions["glmnet"] = np.fromfile(Path(folder, "coef"))
    assert objective(screen.coef_ * scales) <= min(map(objective, solutions.values())) * (1 + 1e-9)
    yield Row("`LassoScreen` on M, five-fold", ours, peers)


JOBS = (whole_gwas, whole_gwas_avx2, kinship, lasso)

if __name__ == "__main__":
    main(__doc__, *JOBS)

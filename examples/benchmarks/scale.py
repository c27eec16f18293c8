"""Large panels, tall data and searches. The largest job needs JanusX, and takes ten minutes."""

from collections.abc import Iterator

import numpy as np
from gwas import peer_commands, skgwas_run
from harness import Bench, Row, Timing, main, panel_files
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skgwas

PATIENCE = 2.05  # the peer on L is stopped after this many times our time


def time_run(bench: Bench, name: str) -> Timing:
    return bench.time_process(skgwas_run(name), panel_files(bench.panel(name)), repeats=1)


def many_samples(bench: Bench) -> Iterator[Row]:
    """PANICLE holds about 12 bytes a genotype, which for L is more memory than most machines have."""
    command = peer_commands(bench, "L")["JanusX mixed model"]
    ours = time_run(bench, "L")
    limit = PATIENCE * ours.seconds
    peer = bench.time_process(command, panel_files(bench.panel("L")), {"TIME_LIMIT": str(limit)}, repeats=1)
    yield Row(
        "`skgwas run --no-plots` on L",
        ours,
        {"JanusX mixed model" + ", stopped unfinished after" * (peer.seconds >= limit): peer},
    )


def many_markers(bench: Bench) -> Iterator[Row]:
    yield Row(
        "`skgwas run --no-plots` on XW",
        time_run(bench, "XW"),
        {"ours on a tenth of the markers": time_run(bench, "300x1000000")},
    )


def tall(bench: Bench) -> Iterator[Row]:
    generator = np.random.default_rng(0)
    X = generator.binomial(2, 0.3, (200_000, 200)).astype(np.float64)
    y = X[:, :10].sum(axis=1) + 20 * generator.normal(size=len(X))
    gram = {"one Gram product": bench.time_call(lambda: X.T @ X)}
    for model in (skgwas.SparseBayesRegressor(), skgwas.EMBayesB()):
        yield Row(f"`{type(model).__name__}`, 200,000 x 200", bench.time_call(lambda m=model: m.fit(X, y)), gram)


def search(bench: Bench) -> Iterator[Row]:
    def time_search(X: object, y: object, size: int) -> Timing:
        pipeline = make_pipeline(skgwas.KinshipWhitener(), skgwas.LassoScreen(), skgwas.SparseBayesRegressor())
        grid = {"sparsebayesregressor__tau": np.linspace(-1, 0, size)}
        return bench.time_call(lambda: GridSearchCV(pipeline, grid, refit=False).fit(X, y), 1)

    X, y = bench.load("S")
    for name, kind in {"`Genotypes`": X, "an array": np.asarray(X)}.items():
        yield Row(
            f"five-fold search over nine values on S, as {name}",
            time_search(kind, y, 9),
            {"over one": time_search(kind, y, 1)},
        )


JOBS = (many_samples, many_markers, tall, search)

if __name__ == "__main__":
    main(__doc__, *JOBS)

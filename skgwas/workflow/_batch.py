"""Analysing some of a study's traits, here or in other processes."""

import errno
import os
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Generic

import numpy as np
import pandas as pd

from skgwas._kernels import blocks, limit_threads, thread_count
from skgwas.genotypes import Genotypes, align, cluster_size
from skgwas.io import publish, staging_folder
from skgwas.mixed_model import covariate_levels, describe_levels, once_each
from skgwas.workflow._analysis import Analysis, Panel, Result, TraitJob
from skgwas.workflow._input_files import InputChangedError, Stamps
from skgwas.workflow._messages import Listener, describe_error, is_users_error, listening, note, recording
from skgwas.workflow._record import SUMMARY, TraitSummary
from skgwas.workflow._study import Study

_TRAITS_PER_TASK = 10


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    summary: TraitSummary
    result: Result | None = None
    disk_full: bool = False


def _end_with(parent: int) -> None:
    """Start a worker's watch over the process that it works for, which may be killed with no time to tell it."""
    import psutil

    def watch() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    if os.getpid() != parent:
        threading.Thread(target=watch, daemon=True).start()


def _require_informative(X: Genotypes, y: pd.Series) -> None:
    if y.nunique() == 1:
        raise ValueError(f"The trait is constant: all {len(y):,} samples have the value {y.iloc[0]}.")
    if X.covariates is not None and pd.api.types.is_numeric_dtype(y):
        numbers = X.covariates.select_dtypes("number")
        own, others = (values - values.mean(axis=0) for values in (y.to_numpy(float), numbers.to_numpy(float)))
        if (same := (own @ others) ** 2 > 0.9999 * (own @ own) * np.square(others).sum(axis=0)).any():
            raise ValueError(f"The covariate {numbers.columns[same][0]!r} is this trait again. Leave it out.")


def _note_model(job: TraitJob) -> None:
    if (weights := job.X.weights) is not None:
        note(f"{job.name}: the samples' weights run from {weights.min():g} to {weights.max():g}")
    if (table := job.X.covariates) is not None:
        y = pd.factorize(job.y)[0] if isinstance(job.y.dtype, pd.CategoricalDtype) else job.y.to_numpy(np.float64)
        codings = describe_levels(covariate_levels(table.drop(columns=list(job.random)), y))
        codings |= {name: f"{table[name].nunique()} random levels" for name in job.random}
        note(f"{job.name}: fitting " + ", ".join(f"{name!r} as {coding}" for name, coding in codings.items()))


@dataclass(frozen=True)
class Batch(Generic[Result]):
    """All that a process needs to analyse some of the traits. It writes in `workspace`, while that exists."""

    study: Study
    analysis: Analysis[Result]
    folders: dict[str, Path]
    workspace: Path
    n_alike: dict[str, int]
    plots: bool
    key: str

    def run(
        self, names: list[str], on_stage: Callable[[str, str], None], silent: bool = False
    ) -> Generator[Outcome[Result], None, None]:
        study, analysis, panel = self.study, self.analysis, None
        mapped = Stamps.of([study.genotypes, study.new, study.tested])
        mapped.update({path: study.stamps[path] for path in mapped.keys() & study.stamps.keys()})
        for name in names:
            # A cluster repeats the whole task of a worker that died, whose finished traits are then there already.
            if silent and (done := TraitSummary.load(self.folders[name])) is not None and done.run == self.key:
                yield Outcome(done)
                continue
            mapped.require_unchanged()
            with recording(Listener() if silent else None) as notes:
                summary = TraitSummary(name, self.key, notes=notes)
                try:
                    if name in study.faults:
                        raise ValueError(study.faults[name])
                    trait = analysis.prepare_trait(study.traits[name])
                    X, y = align(study.genotypes, trait, study.covariates, match_ids="exact")
                    X, y = once_each(X, y)
                    _require_informative(X, y)
                    if panel is None or not panel.X.samples.equals(X.samples):
                        panel = Panel.filter(X, analysis.maf)
                    else:
                        notes.append(panel.description)
                    outcome = Outcome(summary, self._analyse(summary, panel, y, partial(on_stage, name), mapped))
                except Exception as error:
                    if not is_users_error(error) or isinstance(error, InputChangedError) or not self.workspace.exists():
                        raise
                    summary.error = describe_error(error)
                    outcome = Outcome(summary, None, getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT))
            yield outcome

    def _analyse(
        self, summary: TraitSummary, panel: Panel, y: pd.Series, on_stage: Callable[[str], None], mapped: Stamps
    ) -> Result:
        name, study = summary.name, self.study
        summary.facts.update(Samples=f"{len(y):,}", Markers=f"{len(panel.kept):,}")
        self.workspace.stat()  # a cluster's worker may outlive its run
        with staging_folder(self.workspace) as folder:
            own = name, panel, y, study.kinship, folder, self.plots, on_stage, summary.facts, self.n_alike[name]
            job = TraitJob(*own, study.weights and study.weights.of(name, y), study.random)
            _note_model(job)
            result, summary.text = self.analysis.run(job)
            summary.save(folder)
            mapped.require_unchanged()
            publish(folder, self.folders[name], first=SUMMARY)
        return result

    def run_in_worker(self, names: list[str], parent: int, threads: int | None) -> list[Outcome[Result]]:
        with ExitStack() as stack:
            if os.getpid() != parent:
                stack.enter_context(listening(Listener()))
                stack.enter_context(limit_threads(threads or thread_count()))
            return list(self.run(names, lambda name, stage: None, silent=True))

    def run_in_parallel(self, names: list[str], jobs: int) -> Generator[Outcome[Result], None, None]:
        """Each task is a run of traits, which thus still share their kinship."""
        from joblib import Parallel, delayed

        n_tasks = jobs * -(-len(names) // (jobs * _TRAITS_PER_TASK))
        cuts = blocks(len(names), -(-len(names) // n_tasks))
        threads = None if cluster_size() else max(thread_count() // jobs, 1)  # a cluster sets its own
        watch = {} if cluster_size() else {"initializer": _end_with, "initargs": (os.getpid(),)}
        tasks = (delayed(self.run_in_worker)(names[cut], os.getpid(), threads) for cut in cuts)
        try:
            for outcomes in Parallel(min(jobs, len(cuts)), return_as="generator", batch_size=1, **watch)(tasks):
                for outcome in outcomes:
                    for line in outcome.summary.notes:
                        note(line)
                    yield outcome
        except Exception as error:
            self.study.stamps.require_unchanged()  # workers open a .bed file themselves
            if isinstance(error, BrokenExecutor):
                raise MemoryError(
                    "A worker was killed, perhaps for lack of memory. Try --resume with fewer --jobs."
                ) from None
            raise

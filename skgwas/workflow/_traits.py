"""Running one analysis for each trait of a study, into a folder of its own."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, cast

import pandas as pd

from skgwas.genotypes import cluster_size
from skgwas.workflow._analysis import Analysis, Output, Result
from skgwas.workflow._batch import Batch
from skgwas.workflow._folder import ResultsFolder, trait_folders
from skgwas.workflow._input_files import Stamps
from skgwas.workflow._messages import TraitsFailedError, note, progress, show, transcript
from skgwas.workflow._record import RunRecord, TraitSummary
from skgwas.workflow._study import Study


def _by_samples(traits: pd.DataFrame) -> dict[str, int]:
    """How many traits have each one's samples. Those come in a row, and so share a kinship and its decomposition."""
    groups: dict[bytes, list[str]] = {}
    for name, trait in traits.items():
        groups.setdefault(trait.isna().to_numpy().tobytes(), []).append(name)
    return {name: len(group) for group in groups.values() for name in group}


def _run_pending(
    study: Study, analysis: Analysis[Result], jobs: int, plots: bool, folder: ResultsFolder
) -> tuple[dict[str, TraitSummary], dict[str, Result]]:
    summaries, results, record = dict(folder.finished), {}, folder.record
    n_alike = _by_samples(study.traits)
    names, out = [name for name in n_alike if name not in summaries], folder.out
    targets = {name: out.absolute() / record.traits[name] for name in names}
    task = replace(analysis, overview=None)  # which workers need not be sent
    batch = Batch(replace(study, inputs=None), task, targets, folder.workspace.absolute(), n_alike, plots, record.key)
    with progress(len(n_alike), "trait") as update:
        if min(jobs, len(names)) > 1:
            outcomes = batch.run_in_parallel(names, jobs)
        else:
            outcomes = batch.run(names, lambda name, stage: update(len(summaries), f"{name}, {stage}"))
        with closing(outcomes):
            for outcome in outcomes:
                summaries[outcome.summary.name] = summary = outcome.summary
                if outcome.disk_full:
                    raise OSError(
                        f"{out}: {summary.error}. Finished traits are kept: free some space, and add --resume."
                    )
                if summary.error is None:
                    results[summary.name] = cast(Result, outcome.result)
                    folder.discard_earlier(summary.name)
                    show(f"{summary.text}\nResults are in {out / record.traits[summary.name]}\n")
                else:
                    note(f"Error: {summary.name}: {summary.error}")
                update(len(summaries), summary.name)
    return {name: summaries[name] for name in record.traits}, results


def _write_report(study: Study, *content: Any) -> None:
    from skgwas.workflow._report import write_report

    new = [] if study.new is None else study.new.samples.tolist()
    write_report({*study.genotypes.samples.tolist(), *study.traits.index.tolist(), *new}, *content)


def for_each_trait(
    study: Study, analysis: Analysis[Result], output: Output, command: str, *settings: Any
) -> dict[str, Result]:
    """Analyse every trait, and write the record and the report.

    `command` and the dataclasses `settings` are for the record. A trait that fails is reported, and raises once
    the others have finished. The results are those of the traits analysed now, and so lack any that a resumed run
    had finished.
    """
    jobs = cluster_size() or output.jobs  # a single trait stays here, and sends out blocks of markers instead
    out, notes = output.out.expanduser(), transcript()
    options = {
        name: value for part in (study.inputs, study.layout, *settings) if part for name, value in vars(part).items()
    }
    folders = trait_folders(study.traits.columns, out)
    record = RunRecord.of(command, options | {"no_plots": output.no_plots}, folders, output.overwrite)
    study.stamps.require_unchanged()  # so the record describes what was read
    with ResultsFolder(out, record, analysis.files, Stamps.of(options.values()), output.resume) as folder:
        if output.resume:
            note(f"Resuming: {len(folder.finished)} of {len(folders)} traits are done already")
        summaries, results = _run_pending(study, analysis, jobs, not output.no_plots, folder)
        failed = {name: summary.error for name, summary in summaries.items() if summary.error is not None}
        write = partial(_write_report, study, out, record, list(summaries.values()), notes, analysis)
        if report := folder.finish(failed, None if output.no_plots or len(failed) == len(folders) else write):
            show(f"The report is {report}")
    if failed:
        if len(folders) > 1:
            note(f"{len(failed)} of {len(folders)} traits failed: {', '.join(failed)}")
        raise TraitsFailedError("; ".join(f"{name}: {error}" for name, error in failed.items()))
    return results

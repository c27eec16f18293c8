"""Gene sets as a sparse matrix, with each gene carried up the ontology."""

import logging

import numpy as np
import pandas as pd
from scipy import sparse

from skgwas.annotation._names import locate_genes, require_known_genes

logger = logging.getLogger(__name__)


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=shape)


def _gene_rows(table: pd.DataFrame, genes: pd.DataFrame) -> np.ndarray:
    rows = locate_genes(table["gene"], genes)
    if "aliases" in table and len(unknown := np.flatnonzero(rows < 0)):
        codes, lists = pd.factorize(table["aliases"].iloc[unknown].fillna(""))
        aliases = pd.Series(lists).str.split("|").explode()
        found = pd.Series(locate_genes(aliases, genes), aliases.index)
        found = found[found >= 0].groupby(level=0).agg(["first", "nunique"])
        rows[unknown] = found["first"][found["nunique"] == 1].reindex(codes, fill_value=-1)
    require_known_genes(rows, table["gene"], genes, "the gene sets")
    if (rows < 0).any():
        counts = table["gene"][rows < 0].nunique(), table["gene"].nunique()
        logger.info("%d of the %d genes in the gene sets are not in the annotation, and are left out", *counts)
    return rows


def _current_terms(terms: pd.Series, ontology: pd.DataFrame) -> pd.Series:
    """`terms`, with those that the ontology has merged into another under their new ID."""
    merged = ontology["alternative_ids"].explode().dropna()
    current = pd.Series(merged.index, merged.to_numpy(), dtype="str")
    return terms.map(current[~current.index.duplicated()]).astype("str").fillna(terms)


def _with_ancestors(members: sparse.csr_array, terms: pd.Index, ontology: pd.DataFrame) -> sparse.csr_array:
    edges = ontology["parents"].explode().dropna()
    parents, children = terms.get_indexer(edges), terms.get_indexer(edges.index)
    upwards = incidence(parents[parents >= 0], children[parents >= 0], (len(terms), len(terms)))
    used = np.flatnonzero(np.diff(members.indptr))
    reach, size = incidence(used, used, upwards.shape), -1
    while size < (size := reach.nnz):
        reach = reach + upwards @ reach
    return reach @ members


class GeneSets:
    """Which of `genes` are in which set. Build it once to test many traits.

    Parameters
    ----------
    table : DataFrame
        One row per `gene` and `term`, with an optional `name` for the term, as from `read_gene_sets`.
    genes : DataFrame
        As `read_genes` returns it. The sets may call a gene by its ID or by its name.
    ontology : DataFrame, optional
        As `read_ontology` returns it. A gene of a term is then a gene of all that term's ancestors.

    Attributes
    ----------
    terms : DataFrame with the columns `term` and `name`
    members : sparse array of shape (n_terms, n_genes)
    """

    def __init__(self, table: pd.DataFrame, genes: pd.DataFrame, ontology: pd.DataFrame | None = None) -> None:
        if absent := [name for name in ("gene", "term") if name not in table]:
            raise ValueError(f"The gene sets need the columns gene and term, but have no {absent[0]!r}.")
        table = table.dropna(subset=["gene", "term"])
        rows, labels = _gene_rows(table, genes), table["term"].astype("str")
        labels = labels if ontology is None else _current_terms(labels, ontology)
        given = table["name"] if "name" in table else pd.Series(index=table.index, dtype="str")
        names = given.set_axis(labels)[~labels.duplicated().to_numpy()]
        if ontology is not None:
            known = ontology.index.get_indexer(names.index) >= 0
            if not known.any():
                raise ValueError(f"The ontology has none of the gene sets' terms, such as {names.index[0]!r}.")
            if not known.all():
                logger.info("%d of %d terms are not in the ontology, and stand alone", np.sum(~known), len(known))
            names = pd.concat([ontology["name"], names[~known]])
        terms = names.index.get_indexer(labels)
        members = incidence(terms[rows >= 0], rows[rows >= 0], (len(names), len(genes)))
        members = members if ontology is None else _with_ancestors(members, names.index, ontology)
        used = np.flatnonzero(np.diff(members.indptr))
        self.genes, self.members = genes, members[used]
        self.terms = pd.DataFrame({"term": names.index[used], "name": names.array[used]})

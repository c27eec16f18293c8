"""Choosing between the exact solvers and the iterative one, from the size of the data and the reach of its LD."""

from dataclasses import replace

from skgwas.covariance import Additive, Dominance, Factor, Products, most_samples_for_kinship
from skgwas.genotypes import Genotypes
from skgwas.mixed_model._background import MIN_MARKERS, Formula
from skgwas.mixed_model._structure import Structure

LEAST_FOR_COHORT, _MOST_FOR_EXACT = 6000, 15_000
_MOST_FAR_SHARE, _MOST_RELATIVES = 0.15, 5


def choose_solver(X: Genotypes, formula: Formula, may_be_cohort: bool = True) -> Formula:
    """For a step that the iterative solver can serve. Without this, "auto" always takes an exact one.

    A cohort's chromosomes are left out in turn. With long LD that would show each one's polygenic share as loci.
    """
    terms, asked, size = formula.terms, formula.solver == "iterative", len(X)
    if X.attachment is not None or not (asked or (formula.solver == "auto" and size >= LEAST_FOR_COHORT)):
        return formula
    if not all(isinstance(term, Additive | Dominance | Factor) for term in terms) or X.shape[1] < MIN_MARKERS:
        return formula
    why = "as asked" if asked else f"for {size:,} samples"
    if may_be_cohort and len(terms) == 1 and isinstance(terms[0], Additive):
        structure = Structure.of(X, Products.of(X.matrix, terms[0].method))
        why += (
            f"; {structure.far_share:.0%} of the LD is between distant parts of a chromosome, "
            f"and a sample's relatives amount to {structure.relatives:.1f} siblings"
        )
        if structure.far_share <= _MOST_FAR_SHARE and structure.relatives <= _MOST_RELATIVES:
            reason = f"iterative, with a mixture fit that leaves each chromosome out, {why}"
            return replace(formula, solver="iterative", populations=structure.components, reason=reason)
    if asked or size > min(_MOST_FOR_EXACT, most_samples_for_kinship()):
        return replace(formula, solver="iterative", reason=f"iterative, with the whole kinship, {why}")
    return replace(formula, reason=f"exact, {why}")

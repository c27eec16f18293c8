from ._enrichment import enrichment as enrichment
from ._enrichment import overlap_enrichment as overlap_enrichment
from ._expression import gene_expression as gene_expression
from ._gene_sets import GeneSets as GeneSets
from ._intervals import require_shared_chromosomes as require_shared_chromosomes
from ._names import gene_labels as gene_labels
from ._nearby import genes_near as genes_near
from ._nearby import overlap as overlap

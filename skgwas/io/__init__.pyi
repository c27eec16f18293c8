from ._atomic import atomic_directory as atomic_directory
from ._atomic import safe_file_name as safe_file_name
from ._bed import write_bed as write_bed
from ._genes import read_genes as read_genes
from ._genotypes import read_genotypes as read_genotypes
from ._phenotypes import read_phenotypes as read_phenotypes
from ._results import write_table as write_table
from ._table import read_table as read_table

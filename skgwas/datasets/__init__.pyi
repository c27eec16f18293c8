from ._genotypes import make_genotypes as make_genotypes
from ._traits import Truth as Truth
from ._traits import make_trait as make_trait

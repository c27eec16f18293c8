from ._genotypes import make_genotypes as make_genotypes
from ._regions import make_case_control as make_case_control
from ._regions import make_region as make_region
from ._traits import Truth as Truth
from ._traits import make_trait as make_trait

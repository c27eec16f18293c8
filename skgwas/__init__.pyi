from . import datasets as datasets
from . import metrics as metrics
from . import plot as plot
from .association import ILSBL as ILSBL
from .association import MarkerScan as MarkerScan
from .association import MultiLocusGWAS as MultiLocusGWAS
from .feature_selection import LassoScreen as LassoScreen
from .feature_selection import MarkerFilter as MarkerFilter
from .genotypes import Genotypes as Genotypes
from .genotypes import align as align
from .io import read_genotypes as read_genotypes
from .io import read_phenotypes as read_phenotypes
from .io import write_bed as write_bed
from .linear_model import SparseBayesRegressor as SparseBayesRegressor
from .mixed_model import KinshipWhitener as KinshipWhitener
from .mixed_model import MixedModelRegressor as MixedModelRegressor
from .mixed_model import kinship as kinship
from .mixed_model import repair_kinship as repair_kinship

__version__: str

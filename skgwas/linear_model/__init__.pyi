from ._path import PathFit as PathFit
from ._path import Penalty as Penalty
from ._path import fit_path as fit_path
from ._regressors import SparseBayesRegressor as SparseBayesRegressor
from ._sparse_bayes import DEFAULT_TAU as DEFAULT_TAU
from ._sparse_bayes import estimate_sparse_bayes as estimate_sparse_bayes

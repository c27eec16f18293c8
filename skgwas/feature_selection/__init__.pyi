from ._filter import MarkerFilter as MarkerFilter
from ._quality import marker_failures as marker_failures
from ._ranking import MIN_LASSO_MARKERS as MIN_LASSO_MARKERS
from ._ranking import largest as largest
from ._ranking import lasso_path as lasso_path
from ._screens import LassoScreen as LassoScreen

from ._manhattan import manhattan as manhattan
from ._qq import qq as qq
from ._style import save_figure as save_figure

"""From loci to genes: neighbours, overlaps, enrichment and expression. Nothing here uses the network."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

from ._discovery import match_loci as match_loci

"""Ontologies in the OBO format."""

from pathlib import Path

import pandas as pd

from skgwas.io._text import FilePath, read_lines


def read_ontology(path: FilePath) -> pd.DataFrame:
    """Read the terms of an OBO file, gzipped or not.

    Returns
    -------
    DataFrame indexed by term
        `name`, and the lists `parents` (by is_a and part_of, the relations along which annotations hold)
        and `alternative_ids`.
    """
    path = Path(path).expanduser()
    terms: dict[str, dict] = {}
    term: dict | None = None
    for line in read_lines(path):
        tag, _, value = line.strip().partition(":")
        if tag.startswith("["):
            term = {"name": None, "parents": [], "alternative_ids": []} if tag == "[Term]" else None
        elif term is None or not (words := value.split()):
            continue
        elif tag == "id":
            terms[words[0]] = term
        elif tag == "name":
            term["name"] = value.strip()
        elif tag == "is_a":
            term["parents"].append(words[0])
        elif tag == "relationship" and words[0] == "part_of":
            term["parents"].extend(words[1:2])
        elif tag == "alt_id":
            term["alternative_ids"].append(words[0])
    if not terms:
        raise ValueError(f"{path} is not an OBO file: it has no [Term] with an id.")
    return pd.DataFrame(list(terms.values()), pd.Index(list(terms), name="term")).astype({"name": "str"})

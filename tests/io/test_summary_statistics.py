import numpy as np
import pandas as pd
import pytest

from skgwas import write_summary_statistics


@pytest.mark.parametrize("name", ["a.tsv", "a.tsv.gz"])
def test_follows_the_catalogs_format(tmp_path, name):
    table = pd.DataFrame(
        {
            "marker": ["rs1", "m2", "m3"],
            "chromosome": ["chr22", "chrX", "chr1"],
            "position": [10, 20, 30],
            "effect_allele": "A",
            "other_allele": "G",
            "effect_allele_frequency": 0.25,
            "beta": -0.5,
            "standard_error": 0.125,
            "p_value": [0.01, 0, np.nan],
            "neg_log_10_p_value": [2, 400 - np.log10(2), np.nan],
        }
    )
    write_summary_statistics(table, tmp_path / name, n=100)
    written = pd.read_csv(tmp_path / name, sep="\t", dtype=str, keep_default_na=False)
    assert " ".join(written.columns) == (
        "chromosome base_pair_location effect_allele other_allele beta standard_error effect_allele_frequency "
        "p_value rsid n marker"
    )
    assert written.agg(" ".join, axis=1).tolist() == [
        "22 10 A G -0.5 0.125 0.25 0.01 rs1 100 rs1",
        "23 20 A G -0.5 0.125 0.25 2.0000e-400 #NA 100 m2",
    ]
    assert [path.name for path in tmp_path.iterdir()] == [name]

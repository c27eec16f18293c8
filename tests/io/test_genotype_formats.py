import gzip
import logging
import shutil
import sys
from pathlib import Path

import bgen
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skgwas import read_genotypes
from skgwas.genotypes import PackedMatrix
from skgwas.io import _collector

PLINK = Path(__file__).parents[1] / "reference" / "plink"
NEEDS_CYVCF2 = pytest.mark.skipif(sys.platform == "win32" or sys.version_info >= (3, 15), reason="cyvcf2 has no wheel")
EXPORTS = [f"export.{end}" for end in ("vcf.gz", "pgen", "bgen", "raw.gz", "traw.gz")]
EXPORTS += ["dosages.vcf.gz", pytest.param("export.bcf", marks=NEEDS_CYVCF2)]
HAPMAP = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode"
nan = np.nan


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "file").write_text(text)
        return read_genotypes(tmp_path / "file", **options)

    return read


def vcf(*records):
    """Records are given as: ALT INFO FORMAT and the calls."""
    samples = " ".join(f"s{k}" for k in range(len(records[0].split()) - 3))
    lines = [f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {samples}"]
    lines += [f"1 {k + 1} . A {record.replace(' ', ' . . ', 1)}" for k, record in enumerate(records)]
    return "##fileformat=VCFv4.2\n" + "".join(line.replace(" ", "\t") + "\n" for line in lines)


def hapmap(*records):
    """Records are given as: the alleles and the calls."""
    samples = " ".join(f"s{k}" for k in range(len(records[0].split()) - 1))
    lines = [f"m{k} " + record.replace(" ", f" 1 {k} + NA NA NA NA NA NA ", 1) for k, record in enumerate(records)]
    return "\n".join([f"{HAPMAP} {samples}", *lines]).replace(" ", "\t")


@pytest.mark.parametrize("name", [*EXPORTS, "export.ped.gz", "export.tped.gz", "dominance.raw.gz"])
def test_plinks_exports_equal_the_bed(name):
    X, Y = read_genotypes(PLINK / "panel"), read_genotypes(PLINK / name)
    counted, other = Y.markers["effect_allele"], Y.markers["other_allele"]
    swapped = ((counted == X.markers["other_allele"]) | (other == X.markers["effect_allele"])).to_numpy()
    assert (swapped | (counted == X.markers["effect_allele"]) | (other == X.markers["other_allele"])).all()
    assert_array_equal(np.where(swapped, 2 - np.asarray(Y), np.asarray(Y)), np.asarray(X))
    assert isinstance(Y.matrix, PackedMatrix)
    shared = ["marker"] if ".raw" in name else ["marker", "chromosome", "position"]
    assert Y.markers[shared].equals(X.markers[shared])
    if name in ("export.pgen", "export.raw.gz", "export.ped.gz", "export.tped.gz", "export.traw.gz"):
        assert Y.pedigree.iloc[:, :4].equals(X.pedigree.iloc[:, :4])
    assert Y.samples.equals(X.samples)


@pytest.mark.parametrize("form", ["vcf", "vcf with depths", "vcf with a haploid", "two letters", "iupac"])
@given(n=st.integers(1, 40), p=st.integers(1, 25), seed=st.integers(0, 99))
def test_calls_round_trip(instruction_set, read, monkeypatch, form, n, p, seed):
    monkeypatch.setattr(_collector, "_BATCH_CHARACTERS", 1500)
    codes = np.random.default_rng(seed).integers(0, 4, (p, n))
    start, calls = {
        "vcf": ("G . GT", ["0/0", "1|0", "1/1", "./."]),
        "vcf with depths": ("G . GT:DP", ["0/0:12", "0/1:.", "1|1", "."]),
        "vcf with a haploid": ("G . GT", ["0", "0/1", "1/1", "./1"]),
        "two letters": ("A/G", ["AA", "GA", "GG", "NN"]),
        "iupac": ("A/G", ["A", "R", "G", "N"]),
    }[form]
    codes[0, 0] = 1
    if "haploid" in form:
        codes[:, 0] = 1
    text = (vcf if "vcf" in form else hapmap)(*(" ".join([start, *np.array(calls)[row]]) for row in codes))
    assert_array_equal(np.asarray(read(text)), np.array([0, 1, 2, nan])[codes].T)


@given(
    n=st.integers(1, 30),
    p=st.integers(1, 30),
    levels=st.sampled_from([[0, 1, 2], [-1, 0, 1], [0, 0.125, 1, 1.9999], [0, 1, 2, 3, 4], [0, 0, 0, 0, 1, -1, 0.5]]),
    by_marker=st.booleans(),
    separator=st.sampled_from("\t,; "),
    quoting=st.sampled_from([0, 1, 2]),
)
def test_numbers_round_trip(instruction_set, read, monkeypatch, n, p, levels, by_marker, separator, quoting):
    monkeypatch.setattr(_collector, "_BATCH_CHARACTERS", 500)
    values = np.random.default_rng(n * p).choice([*levels, nan], (n, p))
    table = pd.DataFrame(values, pd.Index([f"00{k}" for k in range(n)], name="taxa")).add_prefix("m")
    if by_marker:
        table = (
            table.T.assign(chrom="1H", pos=5)
            .set_index(["chrom", "pos"], append=True)
            .rename_axis(["snp", "chrom", "pos"])
        )
    text = table.to_csv(sep=separator, na_rep="NA", quoting=quoting, decimal="," if separator == ";" else ".")
    X = read(text, missing="none")
    assert_array_equal(np.asarray(X), values)
    assert (X.samples[-1], X.markers["marker"].iloc[-1]) == (f"00{n - 1}", f"m{p - 1}")


@pytest.mark.parametrize("last", ["0/0", "0"])
def test_each_alternative_allele_gets_a_column_and_half_calls_are_missing(read, last):
    X = read(vcf(f"G,T R2=0.5,0.25 GT 1/2 2|2 0/. {last}"))
    assert_array_equal(np.asarray(X).T, [[1, 0, nan, 0], [1, 2, nan, 0]])
    assert X.markers.iloc[1].tolist() == ["1:1", "1", 1, "T", "A", 0.25]


@pytest.mark.parametrize(
    ("record", "values", "frequency"),
    [
        ("G . GT 0/0/1/1 1/1/1/1 0/0/0/. 0/0/0/1", [2, 4, nan, 1], 7 / 12),
        ("G . GT 0/1/1 0/0/1", [2, 1], 0.5),
        ("G . GT 0 1 . 1", [0, 1, nan, 1], 2 / 3),
        ("G . GT 1 0/1 0", [2, 1, 0], 0.5),
        ("G . GT:DS 0/0:0.125 1/1:. ./.:1.375 ./.:.", [0.125, 2, 1.375, nan], 3.5 / 6),
        ("G . DS 0.5 . 2", [0.5, nan, 2], 0.625),
        ("G . DS 4 1 2.5e-1 3", [4, 1, 0.25, 3], 8.25 / 16),
        ("G . GT |0|1 /1/1 -1/-1 0/0", [1, 2, nan, 0], 0.5),
        ("G . GT:DS 0:0.2 0:0.8 1:1.1 1:2 0/1:1", [0.2, 0.8, 1.1, 2, 1], 0.51),
        ("G . GT:DS 0:0.2 1:0.9 0/1:1", [0.4, 1.8, 1], 3.2 / 6),
        ("G . GT:DS 0/0:1.9 0/1:1 1/1:0.1 0/0:2", [0, 1, 2, 0], 3 / 8),
        ("G . DP:GT 3:0/1 7 :1/1", [1, nan, 2], 0.75),
    ],
)
@pytest.mark.parametrize("header", ["", '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">\n'])
def test_dosage_follows_ploidy(read, record, values, frequency, header):
    X = read(vcf(record).replace("#CHROM", header + "#CHROM"))
    assert_allclose(np.asarray(X).ravel(), values, rtol=1e-12)
    assert X.matrix.allele_frequency()[0] == pytest.approx(frequency)


def test_hapmap_alleles(read):
    X = read(hapmap("A/T GG CC CG --", "+/- + - 0 N", "A/C/G AA CG gg NA", "NA T T T T", "C/T T C/T . C"))
    assert (X.markers["other_allele"] + X.markers["effect_allele"]).tolist() == ["CG", "+-", "AC", "AG", "T.", "CT"]
    expected = [[2, 0, 1, nan], [0, 2, 1, nan], [0, 1, 0, nan], [0, 1, 2, nan], [0, 0, 0, 0], [2, 1, nan, 0]]
    assert_array_equal(np.asarray(X).T, expected)


@pytest.mark.parametrize("phased", [False, True])
def test_bgen_probabilities(tmp_path, phased):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([1] * 3, (5, 2)).reshape(5, 6) if phased else rng.dirichlet([1] * 6, 5)
    with bgen.BgenWriter(tmp_path / "a.bgen", 5, samples=list("abcde")) as writer:
        writer.add_variant("v", "rs1", "1", 10, ["A", "C", "G"], chances, phased=phased, bit_depth=16)
    copies = [[0, 1, 0, 0, 1, 0], [0, 0, 1, 0, 0, 1]] if phased else [[0, 1, 2, 0, 1, 0], [0, 0, 0, 1, 1, 2]]
    X = read_genotypes(tmp_path / "a.bgen")
    assert_allclose(np.asarray(X), chances @ np.transpose(copies), atol=2e-4)
    assert X.samples.tolist() == list("abcde")


def test_codes_for_missing_calls(read):
    assert_array_equal(np.asarray(read("id,a,b\nx,-9,2\ny,1,-999\n")), [[nan, 2], [1, nan]])
    for code in (-1, 3, 9, 99):
        with pytest.raises(ValueError, match="--missing-call"):
            read(text := f"id,a,b\nx,{code},2\ny,1,0\n")
        assert_array_equal(np.asarray(read(text, missing=code)), [[nan, 2], [1, 0]])


@pytest.mark.parametrize(("share", "ploidy"), [(0.02, 2), (0.4, 1)])
def test_zeros_and_ones_are_diploid_only_if_the_ones_are_rare(read, share, ploidy):
    table = pd.DataFrame(np.random.default_rng(0).binomial(1, share, (50, 30))).add_prefix("m")
    assert read(table.to_csv(index_label="id")).matrix.dosage_range == (0, ploidy)


def test_a_map_is_joined_by_name(read, tmp_path):
    (tmp_path / "map").write_text("SNP Chromosome Position\nb 2 20\nc 3 30\na 1 10\n")
    assert read("id,a,b\nx,0,2\n", marker_map=tmp_path / "map").markers["position"].tolist() == [10, 20]
    with pytest.raises(ValueError, match="1 markers are not in"):
        read("id,a,d\nx,0,2\n", marker_map=tmp_path / "map")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (vcf("G . GT 0/0 0/2"), r"line 3 \(1:1\): a call has allele 2"),
        (vcf("G . GT 0/0 0/1", "G . GT 0/0"), "line 4 .* 1 samples, but the header names 2"),
        (vcf("G . DP 3 4"), "no record has a GT or DS"),
        (vcf("G . GT 0/0 0/1").replace("s1", "s0"), "repeat"),
        (hapmap("A/G AA AG", "A/G AA AAAG"), "line 3: 'AAAG', for sample 's1'"),
        (hapmap("A/G AA AG", "A/G AA"), "line 3: there are 12 cells, but line 1 has 13"),
        ("id,a,b\nx,0,1\ny,0,het\nz,0,1\n", "line 3: 'het' is not a number"),
        ("", "holds no table"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("name", EXPORTS)
def test_damage_gives_a_clear_error_or_still_reads(tmp_path, name):
    shutil.copytree(PLINK, tmp_path, dirs_exist_ok=True)
    whole, rng = (PLINK / name).read_bytes(), np.random.default_rng(0)
    for size in [*rng.integers(len(whole), size=8), len(whole) - 28]:
        (tmp_path / name).write_bytes(whole[:size])
        with pytest.raises(ValueError, match=name):
            read_genotypes(tmp_path / name)
    content, refusals = np.frombuffer(gzip.decompress(whole) if name.endswith(".gz") else whole, np.uint8), []
    for _ in range(15):
        garbled = content.copy()
        garbled[rng.integers(len(content), size=4)] = rng.integers(256, size=4)
        (tmp_path / name).write_bytes(garbled)
        try:
            assert len(read_genotypes(tmp_path / name)) == 70
        except ValueError as error:
            refusals.append(str(error))
    assert all(name in message for message in refusals)


def test_an_absent_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pgenlib", None)
    with pytest.raises(ImportError, match=r"extra.*\[pgen\]"):
        read_genotypes(PLINK / "export.pgen")


def test_published_files_load_or_hold_no_genotypes(data):
    for path in [*data.glob("formats/**/*.vcf"), *data.glob("formats/pgen/*.pgen")]:
        try:
            assert read_genotypes(path).matrix.statistics.n_called.any()
        except ValueError as error:
            if "holds no genotypes" not in str(error):
                raise


@given(n=st.integers(1, 12), ploidy=st.integers(1, 6), n_alleles=st.integers(1, 11), seed=st.integers(0, 99))
def test_any_vcf_calls_are_counted(instruction_set, read, n, ploidy, n_alleles, seed):
    rng = np.random.default_rng(seed)
    calls = rng.integers(-1, n_alleles + 1, (n, ploidy))
    calls[0] = 0
    cells = ["5:" + rng.choice(["/", "|"]).join(str(k) if k >= 0 else "." for k in row) + ":1,2" for row in calls]
    X = read(vcf(f"{','.join('C' * (k + 1) for k in range(n_alleles))} . DP:GT:AD {' '.join(cells)}"))
    expected = (calls[:, :, None] == np.arange(1, n_alleles + 1)).sum(axis=1)
    assert_array_equal(np.asarray(X), np.where((calls < 0).any(axis=1)[:, None], nan, expected))


def test_vcf_positions_pass_32_bits_and_one_chromosome_has_one_name(read):
    text = vcf("G . GT:DS 0/1:1", "G . GT:DS 1/1:2").replace("\n1\t2\t", "\nchr1\t5000000000\t")
    assert read(text).markers[["chromosome", "position"]].to_numpy().tolist() == [["1", 1], ["1", 5_000_000_000]]


@pytest.mark.parametrize("last", ["1/1", "1"])
def test_a_merge_that_left_out_the_reference_calls(read, last):
    text = vcf(*[f"G . GT ./. 0/1 . {last}"] * 30)
    with pytest.raises(ValueError, match=r"hardly any 0/0.*--missing-call none"):
        read(text)
    assert_array_equal(np.asarray(read(text, missing="none"))[:, 0], [0, 1, 0, 2])
    assert_array_equal(np.asarray(read(text, missing="./."))[:, 0], [nan, 1, nan, 2])
    assert read(vcf(*["G . GT:DS ./.:. 0/0:0.01 0/1:1"] * 30)).shape == (3, 30)


@pytest.mark.parametrize(
    ("record", "alleles", "values"),
    [
        ("-/T - 0 T N", "-T", [0, 1, 2, nan]),
        ("C/- C 0 - N", "C-", [0, 1, 2, nan]),
        ("NA TT T- -- NN", "T-", [0, 1, 2, nan]),
        ("A/G A 0 G -", "AG", [0, nan, 2, nan]),
        ("A/G A H G U", "AG", [0, 1, 2, nan]),
        ("I/D II ID D --", "+-", [0, 1, 2, 2]),
        ("A/G AA AB BB NN", "AB", [0, 1, 2, nan]),
        ("A/AT A/A AT/A AT/AT ./.", "AAT", [0, 1, 2, nan]),
    ],
)
def test_gaps_and_heterozygotes_in_hapmap(read, record, alleles, values):
    X = read(hapmap(record))
    assert (X.markers["other_allele"] + X.markers["effect_allele"]).tolist() == [alleles]
    assert_array_equal(np.asarray(X).ravel(), values)


def test_a_sample_file_may_rename_but_not_reorder(tmp_path, monkeypatch):
    with bgen.BgenWriter(tmp_path / "a.bgen", 3, samples=list("abc")) as writer:
        writer.add_variant("v", "rs1", "1", 10, ["A", "C"], np.eye(3))
    monkeypatch.setattr(logging.root, "handlers", [])
    for ids in ("abc", "xyz", "bac"):
        (tmp_path / "a.sample").write_text("ID_1 ID_2\n0 0\n" + "".join(f"F {name}\n" for name in ids))
        if ids != "bac":
            assert read_genotypes(tmp_path / "a.bgen").samples.tolist() == list(ids)
    with pytest.raises(ValueError, match=r"a\.sample has 'b' where the BGEN file has 'a'"):
        read_genotypes(tmp_path / "a.bgen")
    assert not logging.root.handlers

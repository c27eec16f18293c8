import gzip

import pytest

from skgwas import read_genes

FORMS = {
    "a.gff3": "##gff-version 3\n1\t.\tchromosome\t1\t900\t.\t.\t.\tID=1\n"
    "1\t.\tgene\t11\t50\t.\t+\t.\tID=gene:G1;Name=FT%3B1\n1\t.\tmRNA\t11\t50\t.\t+\t.\tID=t;Parent=gene:G1\n"
    "02\t.\tncRNA_gene\t5\t9\t.\t-\t.\tID=G2;Name=G2\n##FASTA\n>1\nACGT\n",
    "a.gtf": '1\t.\texon\t11\t20\t.\t+\t.\tgene_id "G1"; gene_name "FT;1";\n'
    '1\t.\texon\t40\t50\t.\t+\t.\tgene_id "G1"; gene_name "FT;1";\n02\t.\texon\t5\t9\t.\t-\t.\tgene_id "G2";\n',
    "a.bed": "track name=x\n1\t10\t50\tG1\t0\t+\n02\t4\t9\tG2\t0\t-\n",
    "a.csv": "My genes\nGene ID,Chr,Start,End,Strand,Symbol\r\nG1,1,11,5e+01,1,FT;1\r\nG2,02,9,5,-1,NA\r\n",
}


@pytest.mark.parametrize("encode", [bytes, gzip.compress])
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_genes(tmp_path, name, encode):
    (tmp_path / name).write_bytes(encode(FORMS[name].encode()))
    genes = read_genes(tmp_path / name)
    assert genes.iloc[:, :5].to_numpy().tolist() == [["G1", "1", 11, 50, "+"], ["G2", "02", 5, 9, "-"]]
    assert genes["name"].fillna("").tolist() == ["" if name == "a.bed" else "FT;1", ""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene,chr,start\nG,1,5\n", "no column named end"),
        ("gene,chr,start,end\nG,1,5,9\nH,1,x,9\n", "line 3: the start 'x'"),
        ("1\t.\tgene\t1\t5\t.\t+\t.\tID=a\n1\t.\tgene\t7\n", "line 2: a GFF3 or GTF line has 9 columns"),
        ("", "holds no table"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    (tmp_path / "genes").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_genes(tmp_path / "genes")

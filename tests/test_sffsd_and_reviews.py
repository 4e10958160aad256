"""The S-FFSD reader, and the YelpChi and Amazon reader on generated files in their layout."""

import zipfile

import numpy as np
import pytest
from scipy import io, sparse

from fraudlab.datasets import reviews
from fraudlab.datasets.reviews import read_review_graph
from fraudlab.datasets.sffsd import read_sffsd
from fraudlab.errors import FraudlabError
from tests.conftest import public_file

CSV = """\
Time,Source,Target,Amount,Location,Type,Labels
0,S1,T1,12.5,L1,TP1,0
1,S2,T1,3.0,L2,TP1,2
2,S1,T2,700.25,L1,TP2,1
"""
YELP, AMAZON = ("net_rur", "net_rtr", "net_rsr"), ("net_upu", "net_usu", "net_uvu")


def zipped(folder, members):
    with zipfile.ZipFile(folder / "set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return folder / "set.zip"


def layout(names=YELP, nodes=60):
    """Sparse features, labels in one row, symmetric relations, and their union as `homo`."""
    rng = np.random.default_rng(0)
    halves = [sparse.random_array((nodes, nodes), density=1.5 / nodes, rng=rng) for _ in names]
    nets = {name: ((a + a.T) > 0).astype(float) for name, a in zip(names, halves, strict=True)}
    features = sparse.csc_array(rng.random((nodes, 5)))
    label = (np.arange(nodes) % 4 == 0).astype(np.uint8)[None]
    return {"features": features, "label": label, "homo": sum(nets.values()), **nets}


def saved(folder, contents):
    io.savemat(folder / "graph.mat", contents, do_compression=True)
    return folder / "graph.mat"


def refusal(read, path):
    with pytest.raises(FraudlabError) as caught:
        read(path)
    (sentence,) = str(caught.value).splitlines()
    assert str(path) in sentence
    return sentence


def test_sffsd_reads_the_same_packed_or_not(tmp_path):
    (tmp_path / "set.csv").write_text(CSV)
    table = read_sffsd(zipped(tmp_path, {"S-FFSD.csv": CSV}))
    assert table.rows["label"].to_list() == [0, None, 1]
    assert table.rows["amount"].to_list() == [12.5, 3.0, 700.25]
    assert table.rows.equals(read_sffsd(tmp_path / "set.csv").rows)


def test_bad_sffsd_archives_are_refused(tmp_path):
    for advice, text in {
        "row 4: column 'Labels' has '7'": CSV.replace("TP2,1", "TP2,7"),
        "no column 'Source'": CSV.replace("Source", "From"),
    }.items():
        assert advice in refusal(read_sffsd, zipped(tmp_path, {"a.csv": text}))


def test_published_sffsd_has_its_documented_labels():
    label = read_sffsd(public_file("sffsd")).rows["label"]
    assert (label.sum(), (label == 0).sum(), label.null_count()) == (5_256, 24_387, 48_238)


@pytest.mark.parametrize("names", [YELP, AMAZON])
@pytest.mark.parametrize("dense", [False, True])
def test_review_graph_is_read_as_saved(tmp_path, names, dense):
    contents = layout(names)
    as_arrays = {k: v.toarray() if sparse.issparse(v) else v.T for k, v in contents.items()}
    read = read_review_graph(saved(tmp_path, as_arrays if dense else contents))
    np.testing.assert_allclose(read.features, as_arrays["features"], rtol=1e-6)
    assert read.labels.tolist() == contents["label"][0].tolist()
    assert [f"net_{name}" for name in read.relations] == sorted(names)
    for name, matrix in read.relations.items():
        assert (matrix.toarray() == as_arrays[f"net_{name}"]).all()


def test_only_amazons_first_users_are_unlabelled(tmp_path):
    amazon, yelp = (read_review_graph(saved(tmp_path, layout(n, 11_944))) for n in (AMAZON, YELP))
    assert np.flatnonzero(np.isnan(amazon.labels)).tolist() == list(range(3_305))
    assert not np.isnan(yelp.labels).any()


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"features": None}, "no 'features', only label, homo"),
        ({"label": None}, "no 'label'"),
        (dict.fromkeys(YELP), "no relation"),
        ({"label": np.zeros((1, 59))}, "'label' has shape (1, 59)"),
        ({"label": np.arange(60)[None]}, "'label' is 2 for node 2"),
        ({"label": "spam"}, "'label' is not a matrix of numbers"),
        ({"net_rur": np.eye(3)}, "'net_rur' has shape (3, 3)"),
        ({"net_rur": {"rows": 1}}, "'net_rur' is not a matrix of numbers"),
        ({"features": np.full((60, 2), np.nan)}, "'features' holds nan"),
    ],
)
def test_wrong_contents_are_named(tmp_path, change, advice):
    contents = {name: value for name, value in (layout() | change).items() if value is not None}
    assert advice in refusal(read_review_graph, saved(tmp_path, contents))


def test_unreadable_mat_files_are_refused(tmp_path, monkeypatch):
    path = saved(tmp_path, layout())
    whole, archive = path.read_bytes(), zipped(tmp_path, {"a.mat": CSV}).read_bytes()
    for damaged in (b"", whole[:100], whole[:-200], CSV.encode() * 9, archive):
        path.write_bytes(damaged)
        assert "damaged or not a MATLAB file" in refusal(read_review_graph, path)
    path.write_bytes(whole[:124] + b"\x00\x02IM")
    assert "-v7" in refusal(read_review_graph, path)
    assert "There is no file" in refusal(read_review_graph, tmp_path / "absent.mat")
    monkeypatch.setattr(reviews, "MOST_BYTES", 10)
    assert "over the limit" in refusal(read_review_graph, path)

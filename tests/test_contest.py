"""The contest's files, written here in their published layout from made-up rows."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fraudlab.datasets import contest
from fraudlab.datasets.contest import EDGES, VERTICES, read_contest
from fraudlab.errors import FraudlabError

CORE, EXTENDED = "training.core.vertices.csv", "training.extended.vertices.csv"
FILES = {
    VERTICES: """\
node_id,Label,Revenue Size Flag,Account ID String,Address,Person or Organisation,Name,\
Income Size Flag,CoreCaseGraphID,ExtendedCaseGraphID,testingFlag
1502000,Account,mid_high,aB3dE,,,,,7.0,,0.0
100100,Customer,,,,Person,"Okafor, Amara",low,,7.0,0.0
250100,Address,,,4 Mill Lane,,,,,,
20030025114,Derived Entity,,,,Organisation,qZk81x,,,,
300100,External Entity,,,,Person,Zoë Rossi,,,,
300101,External Entity,,,,Person,Has no edges,,,,
""",
    EDGES: """\
edge_id,from_id,to_id,Label,Similarity Strength,Amount Flag
1,100100,1502000,has account,,
2,100100,250100,has address,,
3,100100,20030025114,is similar,strong,
4,1502000,300100,money transfer,,large
""",
    CORE: "CaseID\tNodeID\n7\t1502000\n",
    EXTENDED: "CaseID\tNodeID\n7\t100100\n7\t300100\n",
    "testing.core.vertices.csv": "CaseID\tNodeID\n8\t300100\n",
}


@pytest.fixture
def read(tmp_path):
    def written_and_read(change=lambda name, text: text):
        for name, text in FILES.items():
            (tmp_path / name).write_text(change(name, text), encoding="utf-8", newline="")
        return read_contest(tmp_path)

    return written_and_read


def replacing(file, old, new):
    assert old in FILES[file]
    return lambda name, text: text.replace(old, new) if name == file else text


def test_reads_the_published_layout(read):
    graph = read()
    assert graph.nodes.rows()[:3] == [
        ("1502000", "account", None, None, 0.75),
        ("100100", "customer", "Okafor, Amara", False, 0.0),
        ("250100", "address", "4 Mill Lane", None, None),
    ]
    assert graph.nodes["id"][-1] == "300101"
    assert graph.edges.rows() == [
        (0, 4, "large transfer"),
        (1, 0, "has account"),
        (1, 2, "has address"),
        (1, 3, "strong match"),
    ]
    assert graph.members.rows() == [
        ("7", 0, True),
        ("7", 1, False),
        ("7", 4, False),
        ("8", 4, True),
    ]


SAME = {
    "blank lines": lambda name, text: "\n" + text.replace("\n", "\n \n\n"),
    "windows": lambda name, text: "\ufeff" + text.replace("\n", "\r\n"),
    "no last line end": lambda name, text: text.rstrip("\n"),
    "title": lambda name, text: "Exported, by hand\n" + text,
    "every line twice": lambda name, text: text + text.partition("\n")[2],
    "two files end to end": lambda name, text: text + text,
    "lists with commas": lambda name, text: text.replace("\t", ","),
    "the other node id": lambda name, text: text.replace("node_id", "NodeID"),
    "the other case id": replacing(EXTENDED, "CaseID\tNodeID", "ExtendedCaseGraphID\tnode_id"),
    "a title as wide": replacing(CORE, "CaseID\tNodeID", "Core\tlist\nCoreCaseGraphID\tnode_id"),
    "other code points": replacing(VERTICES, "Zoë Rossi", "Zoe\u0308\u00a0Rossi"),
    "capitals": lambda name, text: text.replace("has account", "Has Account"),
    "american": lambda name, text: text.replace("Organisation", "Organization"),
    "ids through floats": replacing(EXTENDED, "7\t100100", "7.0\t100100.0"),
    "pandas's blanks": replacing(EDGES, "has account,,", "has account,NaN,NaN"),
    "core listed as extended too": replacing(EXTENDED, "7\t100100", "7\t1502000\n7\t100100"),
    "an edge to itself": replacing(EDGES, "\n4,", "\n5,100100,100100,is similar,weak,\n4,"),
}


@pytest.mark.parametrize("change", SAME.values(), ids=SAME)
def test_other_ways_of_saving_read_the_same(read, change):
    clean, changed = read(), read(change)
    for table in ("nodes", "edges", "members"):
        assert_frame_equal(getattr(changed, table), getattr(clean, table))


def test_a_repeated_id_with_other_details_keeps_the_first_and_says_so(read):
    with pytest.warns(UserWarning, match="row 7: node '300100'"):
        graph = read(replacing(VERTICES, "300101", "300100"))
    assert graph.nodes.filter(id="300100")["name"].to_list() == ["Zoë Rossi"]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (EDGES, "4,1502000,300100", "\n4,1502000,999", "row 6: column 'to_id' has '999'"),
        (EDGES, "3,100100", "3,", "row 4: column 'from_id' has an empty cell"),
        (EDGES, "has address,,", "has address", "row 3 .* fewer fields .*4, not 6"),
        (EDGES, "has address,,", "has address,,,", "row 3 .* more fields .*7, not 6"),
        (EDGES, "has address", "owns", "row 3: column 'Label' has 'owns', but should be one of"),
        (EDGES, "large", "", "row 5: column 'Amount Flag' has an empty cell"),
        (EDGES, "to_id", "target", "no header that names from_id, to_id, Label"),
        (EDGES, "edge_id", "To ID", "row 1: two columns mean 'to_id'"),
        (VERTICES, 'Amara"', "Amara", "line 3 .* stray quotation mark"),
        (VERTICES, 'Amara",low,,7.0,0.0\n250100,Address', '\n",low,,,\n1,Hut', "row 4: .*'Hut'"),
        (VERTICES, "20030025114", "2.003E+10", "row 5: .* rounded"),
        (VERTICES, "mid_high", "huge", "row 2: column 'Revenue Size Flag' has 'huge'"),
        (VERTICES, FILES[VERTICES].partition("\n")[2], "", "no nodes"),
        (EXTENDED, "300100", "5", "row 3: column 'NodeID' has '5', which is not in"),
        (EXTENDED, "7\t300100", "9\t300100", "row 3: case '9' has no core node"),
        (CORE, FILES[CORE], "", "is empty"),
    ],
)
def test_errors_name_the_file_and_row(read, file, old, new, message):
    with pytest.raises(FraudlabError, match=f"{file}.*{message}"):
        read(replacing(file, old, new))


def test_a_graph_may_have_no_edges(read):
    graph = read(lambda name, text: text.partition("\n")[0] if name == EDGES else text)
    assert graph.edges.is_empty()
    assert graph.edges.schema["source"] == pl.Int64


def test_missing_oversized_and_undecodable_files_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(FraudlabError, match="There is no file"):
        read_contest(tmp_path)
    read()
    (tmp_path / VERTICES).write_text(FILES[VERTICES], encoding="cp1252")
    with pytest.raises(FraudlabError, match="save it as UTF-8"):
        read_contest(tmp_path)
    monkeypatch.setattr(contest, "MOST_BYTES", 100)
    with pytest.raises(FraudlabError, match="over the limit"):
        read()

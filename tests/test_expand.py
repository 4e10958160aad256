"""`expand`, on tables with rings planted in them."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from fraudlab.cases.contacts import ContactGraph
from fraudlab.cases.known import find_known
from fraudlab.cases.nearness import DOUBT, WINDOWS, company, nearness
from fraudlab.cases.suspects import expand
from fraudlab.cli import main
from fraudlab.datasets import Mapping, from_frame
from fraudlab.errors import FraudlabError
from fraudlab.plots.rings import MARKS, rings_page
from tests.case_worlds import IMAGE, SCRIPT
from tests.conftest import public_file
from tests.test_case_pages import CHROMIUM, browser, visit  # noqa: F401
from tests.worlds import MAPPING, payments

RINGS = [{f"c{card}" for card in range(first, first + 8)} for first in (0, 8)]
ACCOUNTS = Mapping("step", "fraud", 1, {"from": "a", "to": "b"}, same_accounts=["from", "to"])
COMMAND = "expand t.csv --known known.csv --out out --columns columns.toml"


@cache
def planted():
    """Ordinary spending, in which each ring's cards also visit three quiet shops together."""
    rng = np.random.default_rng(0)
    rows = [(rng.integers(300), rng.integers(60), rng.integers(2_400)) for _ in range(3_000)]
    for card in range(16):
        shops = 60 + 3 * (card // 8) + np.arange(3)
        rows += [(card, shop, 200 * (shop - 58) + rng.integers(5)) for shop in shops]
    payer, payee, hours = np.array(rows).T
    return payments(rng, payer, payee, payer < 16, hours)


@cache
def expanded(*known):
    return expand(from_frame(planted(), MAPPING), known)


def transfers(pairs):
    frame = pl.DataFrame(pairs, ["a", "b"], orient="row")
    return from_frame(frame.with_row_index("step"), ACCOUNTS)


@pytest.fixture
def files(folder):
    planted().write_csv("t.csv")
    (folder / "known.csv").write_text("c0\nc1\nc8\n")
    return folder


def test_one_known_id_finds_its_ring():
    found = expanded("c0")
    assert set(found.suspects["id"][:7]) == RINGS[0] - {"c0"}
    ring = found.rings.filter(ring=1)
    assert set(ring["id"]) >= RINGS[0] | {"m60", "m61", "m62"}
    assert ring.filter(entity="card").height <= 10


def test_two_rings_are_kept_apart_and_the_evidence_is_true():
    known = ("c0", "c1", "c8", "c9")
    found = expanded(*known)
    assert found.suspects["rank"].to_list() == list(range(1, 297))
    assert set(found.suspects["id"][:12]) == (RINGS[0] | RINGS[1]) - set(known)
    numbers = [set(found.rings.filter(pl.col("id").is_in(ring))["ring"]) for ring in RINGS]
    assert sorted(map(sorted, numbers)) == [[1], [2]]
    own = planted().filter(payer="c2")
    shared = set(own["payee"]) & set(planted().filter(pl.col("payer").is_in(known))["payee"])
    row = found.suspects.filter(id="c2").row(0, named=True)
    assert (row["payments"], row["partners"]) == (len(own), own["payee"].n_unique())
    assert (row["first"], row["last"]) == (own["when"].min(), own["when"].max())
    assert row["amount"] == pytest.approx(own["value"].sum())
    assert row["evidence"].startswith(
        f"Shares {len(shared)} of {row['partners']} partners with known ids. It met merchant m6"
    )
    assert re.search(
        r", as known card c[01] did ([1-4] hours?|less than a second) ", row["evidence"]
    )


def test_a_known_merchant_leads_to_its_cards_and_to_merchants_like_it():
    suspects = expanded("m60").suspects
    assert set(suspects.filter(entity="merchant")["id"][:2]) == {"m61", "m62"}
    cards = suspects.filter(entity="card").drop_nulls("evidence")
    assert set(cards["id"]) == RINGS[0]
    assert set(cards["evidence"]) == {"Dealt with known merchant m60."}


def test_trees_find_accounts_that_only_behave_like_the_known_ones():
    """Each mule collects from strangers of its own, so no path helps."""
    pairs = [(f"p{n}", f"p{n + 1}") for n in range(200)]
    pairs += [(f"s{mule}-{n}", f"mule{mule}") for mule in range(30) for n in range(6)]
    np.random.default_rng(0).shuffle(pairs)
    suspects = expand(transfers(pairs), [f"mule{n}" for n in range(20)]).suspects
    assert set(suspects["id"][:10]) == {f"mule{n}" for n in range(20, 30)}
    assert suspects["evidence"][0] == "Has no link to a known id."
    assert suspects["stands_out"][0]


def test_eight_entities_with_empty_cells_and_no_amount():
    rng, extra = np.random.default_rng(0), [f"e{n}" for n in range(5)]
    frame = planted().with_columns(
        *(pl.Series(name, rng.integers(0, 9, len(planted()))).replace(0, None) for name in extra),
        nothing=pl.lit(None, pl.String),
    )
    entities = MAPPING.entities | {name: name for name in [*extra, "nothing"]}
    table = from_frame(frame, replace(MAPPING, amount=None, entities=entities))
    suspects = expand(table, ["c0", "c1"]).suspects
    assert set(suspects["id"][:6]) == RINGS[0] - {"c0", "c1"}
    assert "amount" not in suspects


def test_a_returned_contact_has_a_role_of_its_own():
    graph = ContactGraph(transfers([("a", "b"), ("b", "a"), ("a", "c"), ("a", "c"), ("c", "c")]))
    roles = {
        r.name: r.contacts["node", "partner", "payments"].rows() for r in graph.roles("account")
    }
    assert roles == {
        "as from, one way": [(0, 2, 2)],
        "as from, both ways": [(1, 0, 1), (0, 1, 1)],
        "as to, one way": [(2, 0, 2)],
        "as to, both ways": [(1, 0, 1), (0, 1, 1)],
    }


small_graphs = st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("abcde")), min_size=1)


@settings(max_examples=12)
@given(small_graphs)
def test_any_small_table_is_ranked_or_refused(pairs):
    others = {end for pair in pairs for end in pair} - {pairs[0][0]}
    if not others:
        with pytest.raises(FraudlabError, match="Every id is known"):
            expand(transfers(pairs), [pairs[0][0]])
        return
    found = expand(transfers(pairs), [pairs[0][0]])
    assert set(found.suspects["id"]) == others
    assert found.suspects["score"].is_between(0, 1).all()
    assert rings_page(found).count('<svg class="canvas"') == found.rings["ring"].n_unique()


@given(small_graphs, st.integers(0, 2**16))
def test_no_nearness_depends_on_whether_the_node_itself_is_known(pairs, seed):
    graph = ContactGraph(transfers(pairs))
    roles, known = list(graph.roles("account")), np.random.default_rng(seed).random(5) < 0.5
    known = known[: len(graph.nodes)]
    flipped = np.append(~known[0], known[1:])
    assert_frame_equal(nearness(roles, known)[1][0], nearness(roles, flipped)[1][0])


def test_company_equals_a_count_by_hand():
    graph = ContactGraph(from_frame(planted(), MAPPING))
    (role,), marked = graph.roles("card"), np.arange(len(graph.nodes)) % 7 == 0
    for row in company(role, marked).gather_every(97).iter_rows(named=True):
        others = role.contacts.filter(pl.col("node") != row["node"], partner=row["partner"])
        for window, reach in WINDOWS.items():
            near = others.filter((pl.col("place") - row["place"]).abs() <= reach)["node"]
            assert row[window] == pytest.approx(marked[near].sum() / (len(near) + DOUBT))


@settings(max_examples=3)
@given(st.integers(0, 2**16))
def test_neither_the_order_of_rows_nor_their_labels_matter(seed):
    frame = planted().sample(fraction=1, shuffle=True, seed=seed)
    frame = frame.with_columns(pl.col("fraud").shuffle(seed))
    found, before = expand(from_frame(frame, MAPPING), ["c8", "c0"]), expanded("c0", "c8")
    for part in ("suspects", "rings", "links"):
        assert_frame_equal(getattr(found, part), getattr(before, part))


@pytest.mark.parametrize(
    ("text", "entity", "expected"),
    [
        ("1\n3\n", None, "is ambiguous"),
        ("3\n4\n3\n", None, [("card", "3"), ("merchant", "4")]),
        ("1\n", "Merchant", [("merchant", "1")]),
        ("payer\n1\n", None, [("card", "1")]),
        ("Note;Merchant\r\nbad;1\r\n\r\n", None, [("merchant", "1")]),
        (
            "entity,id\ncard,1\nmerchant,2\n,3\n",
            None,
            [("card", "1"), ("card", "3"), ("merchant", "2")],
        ),
        ("card\n1\n4\n", None, "1 card that the table lacks \\('4' in row 3\\)"),
        ("entity,id\nshop,1\n", None, "no entity 'shop'"),
    ],
)
def test_which_entity_an_id_belongs_to(tmp_path, text, entity, expected):
    frame = pl.DataFrame({"step": [1, 2, 3], "payer": [1, 2, 3], "payee": [1, 2, 4]})
    graph = ContactGraph(from_frame(frame, Mapping("step", "fraud", 1, MAPPING.entities)))
    (path := tmp_path / "known.csv").write_text(text)
    if isinstance(expected, str):
        with pytest.raises(FraudlabError, match=expected):
            find_known(graph, path, entity, None, False)
    else:
        assert graph.nodes.filter(find_known(graph, path, entity, None, False)).rows() == expected


def test_the_command_reads_no_label_and_replaces_only_its_own_files(files, capsys):
    frame = planted().with_columns(pl.col("payer").replace("c2", "=2+2"), fraud=pl.lit("perhaps"))
    frame.write_csv("t.csv")
    assert main(COMMAND.split()) == 0
    assert "Ranked 297 ids from 3 known cards" in capsys.readouterr().out
    assert "'=2+2" in pl.read_csv("out/suspects.csv")["id"][:13]
    (files / "out" / "notes.txt").write_text("mine")
    (files / "known.csv").write_text("c8\nc999\n")
    assert main([*COMMAND.split(), "--skip-unknown", "--top", "3"]) == 0
    assert "'c999' in row 2" in capsys.readouterr().err
    assert pl.read_csv("out/suspects.csv")["evidence"].count() == 3
    assert set(pl.read_csv("out/rings.csv").filter(entity="card")["id"]) < RINGS[1]
    assert (files / "out" / "notes.txt").read_text() == "mine"


def test_the_manual_runs_as_printed(files):
    page = (Path(__file__).parents[1] / "docs" / "expand.md").read_text(encoding="utf-8")
    (files / "t.csv").rename("past.csv")
    (files / "known.csv").rename("bad.csv")
    assert main(re.search(r"```bash\nfraudlab (.*)", page)[1].split()) == 0
    by_command = (files / "suspects").rename(files / "first")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    for name in MARKS:
        assert (by_command / name).read_bytes() == (files / "suspects" / name).read_bytes()


def test_bad_input_is_refused_by_name(files, refusal):
    (files / "known.csv").write_text("c0\nc999\n")
    assert "'c999' in row 2" in refusal(COMMAND)
    (files / "known.csv").write_text("c998\nc999\n")
    assert "and no other" in refusal(f"{COMMAND} --skip-unknown")
    (files / "t.csv").unlink()  # so the rest are seen to come before any reading
    assert "other.csv is missing" in refusal(COMMAND.replace("known.csv", "other.csv"))
    assert "no entity 'shop'" in refusal(f"{COMMAND} --entity shop")
    (files / "out").mkdir()
    (files / "out" / "rings.csv").write_text("ring,entity,id,status,rank,score\n")
    assert "would be replaced" in refusal(COMMAND.replace("known.csv", "out/rings.csv"))
    (files / "out" / "suspects.csv").write_text("my,own\n")
    assert "suspects.csv exists" in refusal(COMMAND)


@pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
def test_the_page_draws_rings_keeps_text_as_text_and_prints(visit):  # noqa: F811
    names = pl.col("payer", "payee").replace({"c0": SCRIPT, "c2": IMAGE, "m60": IMAGE})
    found = expand(from_frame(planted().with_columns(names), MAPPING), [SCRIPT, "c8"])
    page = visit(rings_page(found), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert page.locator("tbody tr").count() == found.suspects["evidence"].count()
    for number in (1, 2):
        dots = page.locator(".ring").nth(number - 1).locator(".dot:visible")
        assert dots.count() == len(found.rings.filter(ring=number)) >= 11
    ring = page.locator(".ring", has_text=f"Known: card {SCRIPT}")
    assert f"card {IMAGE}" in ring.locator("td").all_text_contents()
    ring.locator(".dot[data-note$=known] path").hover()
    assert page.get_by_role("tooltip").inner_text() == f"card {SCRIPT}\nknown"
    page.emulate_media(media="print")
    assert not page.locator(".tools:visible").count()
    assert page.locator(".canvas:visible").count() == found.rings["ring"].n_unique()


@pytest.mark.slow
def test_bitcoin_otc_reaches_its_floor():
    from benchmarks.expand import run

    if not public_file("bitcoin_otc").with_name("otc_gt.csv").is_file():
        pytest.skip("otc_gt.csv is not beside Bitcoin OTC's ratings")
    result = run(draws=3, first_seed=100)
    assert result["value"] > 0.6 > result["pagerank"] > 5 * result["chance"]

"""`resolve`: several files, their mapping, the evidence, and ids that last."""

from collections import Counter
from functools import cache
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fraudlab.cli import main
from fraudlab.datasets import simulate_bank
from fraudlab.datasets.bank.records import customer_records
from fraudlab.entities.stable_ids import carry_ids, same_records
from fraudlab.evaluation.clusters import cluster_quality
from fraudlab.pipeline.record_files import resolve_files, save_resolved
from fraudlab.pipeline.resolution import resolve

pytestmark = pytest.mark.filterwarnings("ignore:.*too few duplicates")
DETAILS = ["given_name", "surname", "date_of_birth", "email"]


@cache
def people():
    """The records of 60 people, with an `id`, and the true `person`."""
    customers = customer_records(simulate_bank(20_000), 1_000)
    rows = customers.records.select(DETAILS).with_columns(customers.truth["person"])
    rows = rows.filter(pl.col("person").rank("dense") <= 60)
    return rows.with_columns(id=pl.format("00{}", pl.int_range(pl.len())))


def resolved(command):
    assert main(["resolve", *command.split(), "--out", "out.csv"]) == 0
    return [
        pl.read_csv(f"out{table}.csv", infer_schema=False) for table in ("", ".links", ".changes")
    ]


# Each run keeps some of twelve records, puts them in some order, and groups them anyhow.
RUNS = st.lists(
    st.dictionaries(st.integers(0, 11), st.integers(0, 4), min_size=1), min_size=2, max_size=6
)


@given(RUNS, st.booleans(), st.randoms())
def test_only_a_merge_or_a_split_changes_an_id_and_none_is_reused(runs, with_ids, random):
    def frame(records, run):
        text = pl.Series(list(map(str, records)), dtype=pl.String).to_frame("record")
        if with_ids:  # and every record is edited at every run
            return text.select(id="record", source=pl.lit("a"), details=pl.lit(str(run)))
        return text.select(details="record", source=pl.lit(str(run)), id=pl.lit(None, pl.String))

    def carried(before, groups, run):
        pairs = same_records(frame(before, run - 1), frame(groups, run))
        old_ids = pl.Series(list(before.values()), dtype=pl.String)
        ids, changes = carry_ids(pl.Series(list(groups.values())), old_ids, pairs, run)
        return dict(zip(groups, ids, strict=True)), changes

    def shuffled(rows):
        return dict(random.sample(list(rows.items()), len(rows)))

    before, used = {}, set()
    for run, groups in enumerate(runs, 1):
        after, changes = carried(before, groups, run)
        again, same_changes = carried(shuffled(before), shuffled(groups), run)
        assert again == after and same_changes.equals(changes)
        assert cluster_quality(list(after.values()), list(groups.values())).f1 == 1
        assert not (set(after.values()) - set(before.values())) & used

        moves = Counter((before[record], after[record]) for record in after if record in before)
        expected = set()
        for (old, new), records in moves.items():
            split = any(a == old and b != new for a, b in moves)
            merge = any(a != old and b == new for a, b in moves)
            if old != new:
                assert split or merge
                words = " and ".join(["split"] * split + ["merge"] * merge)
                expected.add((run, words, old, new, records))
            else:
                assert all(records >= n for (a, _), n in moves.items() if a == old)
        for old, records in Counter(before.values()).items():
            if all(a != old for a, _ in moves):
                expected.add((run, "removed", old, None, records))
        assert set(changes.rows()) == expected
        before, used = after, used | set(after.values())


def test_files_that_name_and_spell_things_differently_are_resolved_together(folder, capsys):
    crm, shop = people()[::2], people()[1::2]
    crm.drop("person").write_csv("crm.csv")
    text = shop.select(
        Kunde=pl.format("{}, Dr {}", "surname", "given_name"),
        Geboren="date_of_birth",
        Post="email",
        Größe=pl.lit("M"),
    ).write_csv(separator=";")
    Path("shop.csv").write_bytes(f"Kunden\n\n{text}".encode("cp1252"))
    Path("columns.toml").write_text(
        '["shop.csv"]\nfull_name = "kunde"\ndate_of_birth = "Geboren"\nemail = "Post"\n'
        'encoding = "cp1252"'
    )
    entities, links, changes = resolved("crm.csv shop.csv --columns columns.toml")
    (unused,) = (line for line in capsys.readouterr().err.splitlines() if "not compared" in line)
    assert unused.startswith("shop.csv: These columns are not compared: 'Größe'.")
    both = pl.concat([crm, shop])
    assert cluster_quality(entities["entity"], resolve(both[DETAILS]).entity).f1 == 1
    assert cluster_quality(entities["entity"], both["person"]).f1 > 0.9
    assert entities["id"].to_list() == [*crm["id"], *[None] * len(shop)]
    assert entities.filter(source="shop.csv")["row"].to_list() == [
        str(row + 4) for row in range(len(shop))
    ]
    assert changes.is_empty() and (links["source_a"] != links["source_b"]).any()

    for end in "ab":
        ends = links.select("entity", source=f"source_{end}", row=f"row_{end}")
        assert ends.join(entities, ends.columns, "anti").is_empty()
    evidence = links.select(pl.sum_horizontal(pl.col("^.*_bits$").cast(float))).to_series()
    prior = links["weight"].cast(float) - evidence
    assert prior.max() < 0 and prior.max() - prior.min() < 0.06  # the parts add up, to rounding
    assert (links.filter(email="same")["email_bits"].cast(float) > 0).all()
    assert {"same", "different", "missing"} <= set(links["email"])


def test_the_order_of_records_and_of_files_changes_nothing(folder):
    results = []
    for seed, files in enumerate((["a.csv", "b.csv"], ["b.csv", "a.csv"])):
        for name, rows in {"a.csv": people()[:50], "b.csv": people()[50:]}.items():
            rows.drop("person").sample(fraction=1, shuffle=True, seed=seed).write_csv(name)
        results.append(resolve_files(files).entities.drop("row").sort("id"))
    assert results[0].equals(results[1])


def test_ids_outlast_new_edited_and_removed_records_in_a_renamed_file(folder):
    rows = people().drop("id").with_row_index("record")
    alone = rows.filter(pl.len().over("person") == 1).drop_nulls()["record"]
    edited, removed, late = alone[0], alone[1], alone[2:6].implode()
    first = rows.filter(~pl.col("record").is_in(late))
    second = rows.filter(pl.col("record") != removed).reverse()
    second = second.with_columns(
        surname=pl.when(record=edited).then(pl.col("surname") + "e").otherwise("surname")
    )
    first.select(DETAILS).write_csv("week1.csv")
    second.select(DETAILS).write_csv("week2.csv")
    before = dict(zip(first["record"], resolved("week1.csv")[0]["entity"], strict=True))
    entities, _, changes = resolved("week2.csv --previous out.csv")
    after = dict(zip(second["record"], entities["entity"], strict=True))
    assert changes.rows() == [("2", "removed", before.pop(removed), None, "1")]
    assert {record: after.pop(record) for record in before} == before
    assert len(after) == 4 and all(entity.startswith("E2-") for entity in after.values())

    again, _, history = resolved("week2.csv")  # by default too
    assert again.equals(entities.with_columns(run=pl.lit("3"))) and history.equals(changes)
    assert resolved("week2.csv --afresh")[0]["entity"].str.starts_with("E1-").all()


def test_a_corrected_record_merges_and_text_stays_text(folder):
    rows = people().drop("person").with_columns(id="=" + pl.col("id"))
    stranger = pl.DataFrame(
        [["=x", "@Zed", "Quux", "1931-07-19", None]], ["id", *DETAILS], orient="row"
    )
    pl.concat([rows, stranger], how="diagonal_relaxed").write_csv("a.csv")
    before, links, _ = resolved("a.csv")
    assert before[-1]["id", "given_name"].row(0) == ("'=x", "'@Zed")
    assert links["id_a"].str.starts_with("'=").all()

    twin = rows.drop_nulls().filter(pl.len().over(DETAILS) > 1)[0]
    pl.concat([rows, twin.with_columns(id=pl.lit("=x"))]).write_csv("a.csv")
    after, _, changes = resolved("a.csv --previous out.csv")
    joined = before.filter(id="'" + twin["id"][0])["entity"].item()
    assert changes.rows() == [("2", "merge", before["entity"][-1], joined, "1")]
    assert after["entity"].to_list() == [*before["entity"][:-1], joined]


def test_previous_records_are_not_dropped_by_mistake(folder, refusal):
    rows = people().drop("person")
    rows.write_csv("a.csv")
    save_resolved(resolve_files(["a.csv"]), "out.parquet")
    command = "resolve a.csv --out out.parquet --previous out.parquet"
    rows.with_columns(pl.col("id").reverse()).write_csv("a.csv")
    assert "numbered afresh" in refusal(command)
    rows[:20].write_csv("a.csv")
    assert f"Only 20 of the {len(rows)} previous records" in refusal(command)
    assert main([*command.split(), "--force"]) == 0
    assert len(pl.read_parquet("out.parquet")) == 20


@pytest.mark.parametrize(
    ("arguments", "files", "message"),
    [
        ("a.csv ./a.csv", {}, "named twice"),
        ("a.csv out.csv", {}, "out.csv is a file of records"),
        ("a.csv", {"out.csv": "entity,note\nE1-1,mine"}, "not a table of entities"),
        ("a.csv", {"out.csv": "entity,source,id,row,run,note\n"}, "not a table of entities"),
        ("a.csv", {"out.links.csv": "mine\n1"}, "not a table of links"),
        ("a.csv b.csv", {"b.csv": "name,dob\n"}, "b.csv has no records"),
        ("a.csv b.csv", {"b.csv": "name,city\nAnn Lee,Hull"}, "b.csv: Names alone cannot"),
        ("b.csv", {"b.csv": "name,tel\nA B,1\nC D,1.5E+10"}, "b.csv, row 3: column 'phone'"),
        ("a.csv --previous a.csv", {}, "a.csv has no column 'entity'"),
        ("a.csv --previous out.csv", {}, "no file out.csv"),
        ("a.csv --previous p.csv", {"p.csv": "entity,source,id,row,run\n7,a,1,2,1"}, "lost ids"),
        ("a.csv --columns m", {}, "no mapping m"),
        ("a.csv --columns m", {"m": 'e_mail = "email"'}, "has 'e_mail'"),
        ("a.csv --columns m", {"m": 'phone = "tel"'}, "a.csv: The mapping's phone is 'tel'"),
        ("a.csv --columns m", {"m": 'phone = ["a", "b"]'}, "one column's name"),
        ("a.csv --columns m", {"m": 'encoding = "klingon"'}, "encoding must be"),
        ("a.csv --columns m", {"m": '[a.csv]\nid = "id"'}, "in quotes"),
        ("a.csv --columns m", {"m": 'id = "surname"'}, "as an earlier row does"),
    ],
)
def test_bad_input_is_refused_by_name(refusal, arguments, files, message):
    people().drop("person").write_csv("a.csv")
    for name, text in files.items():
        Path(name).write_text(text)
    assert message in refusal(f"resolve {arguments} --out out.csv")

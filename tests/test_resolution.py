"""Customer records, and resolving them into entities."""

import logging
from dataclasses import replace
from datetime import date
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fraudlab.datasets import simulate_bank
from fraudlab.datasets.bank.records import customer_records
from fraudlab.entities.identity import block_numbers, normalise, without_placeholders
from fraudlab.entities.records import read_records
from fraudlab.errors import FraudlabError
from fraudlab.evaluation.clusters import cluster_quality
from fraudlab.pipeline import resolution
from fraudlab.pipeline.resolution import entity_graphs, resolve
from fraudlab_support.febrl import read_febrl
from tests.conftest import public_file

ANN = {"given_name": "Ann", "surname": "Lee", "date_of_birth": "1985-03-14"}


@pytest.fixture(scope="module")
def bank():
    return simulate_bank(30_000)


@pytest.fixture(scope="module")
def customers(bank):
    return customer_records(bank, 3_000)


@pytest.fixture(scope="module")
def resolved(customers):
    return resolve(customers.records)


def test_records_are_seeded_and_in_time_order(bank, customers):
    assert len(customers.records) == len(customers.truth) == 3_000
    assert customers.records["time"].is_sorted()
    assert customers.records["time"].dt.year().is_between(2017, 2019).all()
    assert customer_records(bank, 3_000).records.equals(customers.records)


def test_evasive_cardholders_are_the_banks_synthetic_identities(bank, customers):
    made_up = bank.transactions["User"].filter(bank.truth["fraud_type"] == "synthetic_identity")
    assert len(made_up)
    assert set(customers.truth.filter("evasive")["user"].drop_nulls()) == set(made_up)


def test_records_need_a_simulated_bank_and_a_sensible_size(bank):
    with pytest.raises(FraudlabError, match="no customer records"):
        customer_records(replace(bank, world=None))
    with pytest.raises(FraudlabError, match="not 10,000,000"):
        customer_records(bank, 10**7)


@pytest.mark.parametrize(
    ("column", "spellings"),
    [
        ("date_of_birth", ["1985-03-04", "19850304", "3/4/1985", "04.03.1985", "1985-03-04 00:00"]),
        ("date_of_birth", [date(1985, 3, 4)]),
        ("date_of_birth", ["1985-03-04", "4 March 1985", "04-Mar-85", "March 4th, 1985", "3/4/85"]),
        ("date_of_birth", ["1985-03-04", "Mon, 4 Mar 1985", "1985-03-04T00:00Z", "31110"]),
        ("date_of_birth", ["2001-03-04", "04.03.01", "2001 Mar 4", "20010304.0"]),
        ("surname", ["O'Néil", " ONEIL ", "o neil"]),
        ("phone", ["+1 155 501 2345", "(155) 501-2345"]),
        ("email", ["Ann.Lee+shop@example.com", "annlee@example.com"]),
        ("street", ["Oak Street", "OAK ST."]),
    ],
)
def test_spellings_of_one_value_become_one(column, spellings):
    values = normalise(pl.DataFrame([ANN | {column: each} for each in spellings]))[column]
    assert values.n_unique() == 1 and not values.has_nulls()


@given(
    st.lists(st.dates(date(1940, 1, 1), date(2020, 1, 1)), max_size=5),
    st.sampled_from(["%d%m%Y", "%Y%m%d", "%y-%m-%d", "%m/%d/%y", "%d-%b-%y", "%B %d, %Y"]),
)
def test_a_column_of_dates_reads_alike_in_any_spelling(dates, spelling):
    dates = [date(1985, 3, 14)] * 6 + dates
    spelt, clean = (
        normalise(pl.DataFrame([ANN | {"date_of_birth": f"{day:{form}}"} for day in dates]))
        for form in (spelling, "%Y-%m-%d")
    )
    assert spelt.equals(clean) and clean["date_of_birth"][0] == "19850314"


@pytest.mark.parametrize(
    ("columns", "halves"),
    [
        ({"name": "Dr. Ann Marie Lee"}, ("ann", "lee")),
        ({"name": "LEE, Ann M."}, ("ann", "lee")),
        ({"name": "Al van der Berg, Jr."}, ("al", "vanderberg")),
        ({"name": "de la Cruz, Mrs Di"}, ("di", "delacruz")),
        ({"name": "王小明"}, (None, "王小明")),
        ({"name": "Not provided"}, (None, None)),
        ({"Name": "Ann", "Surname": "Lee"}, ("ann", "lee")),
    ],
)
def test_a_full_name_is_split(columns, halves):
    assert normalise(pl.DataFrame(columns | {"dob": "1985-03-14"})).row(0)[:2] == halves


def test_an_old_date_and_a_name_like_a_placeholder_are_kept():
    details = normalise(pl.DataFrame(ANN | {"given_name": "Nana", "date_of_birth": "1887-03-14"}))
    assert without_placeholders(details).rows() == [("nana", "lee", "18870314")]


def test_the_odd_date_that_cannot_be_read_is_counted_aloud():
    with pytest.warns(UserWarning, match="'1985', and 1 count as missing"):
        normalise(pl.DataFrame([ANN] * 20 + [ANN | {"date_of_birth": "1985"}]))


def test_columns_are_known_by_their_other_names_and_the_rest_are_named(customers):
    other = {"given_name": "First Name", "surname": "LASTNAME", "date_of_birth": "D.O.B."}
    other |= {"national_id": "soc_sec_id", "town": "city", "email": "E-mail", "postcode": "ZIP"}
    renamed = customers.records.rename(other).with_columns(kundennummer=1, mobile=pl.lit("5"))
    with pytest.warns(UserWarning, match="not compared: 'kundennummer', 'mobile'"):
        assert normalise(renamed).equals(normalise(customers.records))


def test_pandas_frames_and_paths_resolve_as_polars_frames_do(customers, resolved, tmp_path):
    customers.records.write_csv(path := tmp_path / "records.csv")
    customers.records.write_parquet(tmp_path / "records.parquet")
    expected = entity_graphs(customers.records, resolved)
    for source in (customers.records.to_pandas(), str(path), tmp_path / "records.parquet"):
        assert normalise(source).equals(normalise(customers.records))
        assert entity_graphs(source, resolved).records.equals(expected.records)
    assert (resolve(path).entity == resolved.entity).all()


def test_digits_that_pandas_made_floats_are_read_as_digits():
    frame = pd.DataFrame(ANN | {"date_of_birth": [19850314, None], "phone": [1555012345, None]})
    assert normalise(frame).rows() == [
        ("ann", "lee", "19850314", "1555012345"),
        ("ann", "lee", None, None),
    ]


def test_a_spreadsheets_file_gives_the_clean_records(tmp_path):
    text = "Customers\r\n\r\nFirst Name;Last Name;DOB\r\nZoë;Lee;14.03.85\r\n;;\r\n\r\n"
    text += "First Name;Last Name;DOB\r\nBo;Li;1.2.90\r\n-;-;-\r\nTotal;2;\r\n"
    (path := tmp_path / "records.csv").write_bytes(text.encode("cp1252"))
    with pytest.raises(FraudlabError, match=r"read_records\(path, encoding="):
        resolve(path)
    rows = normalise(read_records(path, encoding="cp1252")).rows()
    assert rows == [("zoe", "lee", "19850314"), ("bo", "li", "19900102")]


def test_other_scripts_survive_and_empty_values_are_null():
    rows = pl.DataFrame([ANN | {"surname": each} for each in ("王", "Иванов", " - ", None)])
    assert normalise(rows)["surname"].to_list() == ["王", "иванов", None, None]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (pl.DataFrame(ANN).drop("surname"), "no column 'surname'"),
        (pl.DataFrame(ANN | {"emaill": "a@example.com"}), "rename or drop 'emaill'"),
        (pl.DataFrame({"Full Name": "Ann Lee", "town": "Hull"}), "Names alone cannot"),
        (pl.DataFrame([ANN | {"date_of_birth": "1900-01-01"}] * 20), "only empty cells or place"),
        (pl.DataFrame(ANN | {"phone": 1.5e17}), "'phone' has .* rounded"),
        (pl.DataFrame(ANN | {"phone": "1.55501E+10"}), "'phone' has .* rounded"),
        ("nowhere.csv", "no file nowhere.csv"),
        ([ANN], "pass a Polars or pandas frame"),
        (pl.DataFrame(ANN | {"date_of_birth": "spring 85"}), "such as 'spring 85'"),
        (pl.DataFrame([ANN, ANN]), "needs 10 records"),
        (pl.DataFrame(ANN).clear(), "and has 0"),
    ],
)
def test_unusable_records_are_refused(records, message):
    with pytest.raises(FraudlabError, match=message):
        resolve(records)


def test_too_many_records_are_refused(customers, monkeypatch):
    monkeypatch.setattr(resolution, "MOST_RECORDS", 100)
    with pytest.raises(FraudlabError, match="over the limit"):
        resolve(customers.records)


@given(st.lists(st.sampled_from(["a", "b", "c", None]), max_size=12), st.integers(1, 5))
def test_blocks_hold_equal_values_and_are_never_too_large(values, largest):
    block = block_numbers(pl.DataFrame({"x": values}, {"x": pl.String}), ["x"], largest)
    for i, j in combinations(range(len(values)), 2):
        together = values[i] == values[j] is not None and values.count(values[i]) <= largest
        assert (block[i] is not None and block[i] == block[j]) == together


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=12))
def test_pairwise_quality_equals_counting_pairs(rows):
    pairs = [(a[0] == b[0], a[1] == b[1]) for a, b in combinations(rows, 2)]
    found, true, right = (sum(map(f, pairs)) for f in (lambda p: p[0], lambda p: p[1], all))
    quality = cluster_quality(*zip(*rows, strict=True))
    assert quality.precision == (right / found if found else 1)
    assert quality.recall == (right / true if true else 1)


def test_people_are_counted_as_exact_merged_or_split():
    quality = cluster_quality([0, 0, 1, 1, 2, 3], [0, 0, 1, 2, 3, 3])
    assert (quality.exact, quality.merged, quality.split) == (0.25, 0.5, 0.25)


def test_the_banks_records_resolve(customers, resolved):
    assert cluster_quality(resolved.entity, customers.truth["person"]).f1 > 0.97
    assert (resolved.links["a"] > resolved.links["b"]).all()


def test_a_placeholder_counts_as_missing(customers):
    rows = pl.int_range(pl.len()) % 3 > 0
    filled, blank = (
        customers.records.with_columns(phone=pl.when(rows).then(pl.lit(value)).otherwise("phone"))
        for value in ("123 456 7890", None)
    )
    assert without_placeholders(normalise(filled)).equals(without_placeholders(normalise(blank)))


def overwritten(records, count, values):
    """The same `values` on `count` records, spread through the table."""
    chosen = pl.int_range(pl.len()) % (len(records) // count) == 0
    return records.with_columns(
        pl.when(chosen).then(pl.lit(value, pl.String)).otherwise(name).alias(name)
        for name, value in values.items()
    )


NAME_AND_EMAIL = ("given_name", "surname", "email")
EVERY_FIELD = (*ANN, "national_id", "email", "phone", "street", "town", "postcode")


@pytest.mark.parametrize(
    ("count", "values"),
    [
        (40, dict.fromkeys(NAME_AND_EMAIL, "REDACTED")),
        (2, dict.fromkeys(EVERY_FIELD, "N/A")),
        (3, dict.fromkeys(EVERY_FIELD, " n.a. ")),
        (3, dict.fromkeys(EVERY_FIELD, "Not Provided")),
        (3, dict.fromkeys(EVERY_FIELD, "[entfernt]")),
        (3, dict.fromkeys(NAME_AND_EMAIL, "geschwärzt")),
        (300, dict.fromkeys((*NAME_AND_EMAIL, "date_of_birth", "national_id"), "不明")),
        (3, {"national_id": "XXX-XX-1234", "email": "j***@example.com", "phone": "111 111 1111"}),
        (3, {"email": "noemail@shop.example", "date_of_birth": "9999-12-31"}),
        (10, {"given_name": "Ehemaliger", "surname": "Kunde", "email": "weg@shop.example"}),
        (12, {"email": "till@shop.example", "phone": "155 501 9876", "national_id": "078051120"}),
    ],
)
def test_a_placeholder_of_any_kind_is_as_an_empty_cell(customers, count, values):
    filled, empty = (
        without_placeholders(normalise(overwritten(customers.records, count, each)))
        for each in (values, dict.fromkeys(values))
    )
    assert filled.equals(empty)


def test_redacted_records_merge_no_strangers(customers):
    records = overwritten(customers.records, 40, dict.fromkeys(NAME_AND_EMAIL, "REDACTED"))
    assert cluster_quality(resolve(records).entity, customers.truth["person"]).precision > 0.98


def test_a_common_name_and_hashed_emails_are_no_placeholders(customers):
    records = overwritten(customers.records, 12, {"given_name": "James", "surname": "Smith"})
    details = normalise(records.with_columns(email=pl.int_range(pl.len()).hash().cast(pl.String)))
    assert not without_placeholders(details).select(NAME_AND_EMAIL).null_count().to_numpy().any()


@pytest.mark.parametrize(
    ("count", "changes"),
    [
        (60, {}),
        (5_000, {}),
        (300, {"date_of_birth": None}),
        (300, {"national_id": None, "email": None, "phone": None, "street": None}),
        (1_000, {"email": pl.format("ann{}@example.com", pl.int_range(pl.len()))}),
        (300, {"given_name": pl.Series(["Annabel"] * 270 + [f"Annabel{n}" for n in range(30)])}),
    ],
)
def test_a_heavy_duplicator_is_one_entity_at_linear_cost(customers, resolved, count, changes):
    her = ANN | {"national_id": "482913375", "email": "ann@example.com", "phone": "1555019876"}
    copies = pl.DataFrame([her | {"street": "Elm Road"}] * count).with_columns(**changes)
    found = resolve(pl.concat([customers.records, copies], how="diagonal_relaxed"))
    assert ((found.entity == found.entity[-1]) == (np.arange(3_000 + count) >= 3_000)).all()
    assert len(found.links) < len(resolved.links) + 10 * count
    assert cluster_quality(found.entity[:3_000], resolved.entity).f1 > 0.99


def test_copies_with_nothing_but_a_default_date_stay_apart(customers):
    blanks = pl.DataFrame([dict.fromkeys(ANN, "N/A") | {"date_of_birth": "1970-01-01"}] * 60)
    entity = resolve(pl.concat([customers.records, blanks], how="diagonal")).entity
    assert len(set(entity[3_000:])) == 60


def test_one_heavy_duplicator_is_enough_to_learn_from(customers):
    once = customers.records.filter(customers.truth["household"].is_first_distinct())
    entity = resolve(pl.concat([once, *[once[0]] * 60])).entity
    assert (entity[-60:] == entity[0]).all() and len(set(entity)) > 0.99 * len(once)


def test_thousands_of_filler_records_merge_nobody_and_splink_is_quiet(customers, caplog, capfd):
    filler = {"given_name": "Unknown", "surname": "'); DROP TABLE x; --", "phone": "1234567890"}
    fillers = pl.DataFrame([filler | {"date_of_birth": "1970-01-01"}] * 2_000)
    with caplog.at_level(logging.INFO):
        entity = resolve(pl.concat([customers.records, fillers], how="diagonal")).entity
    assert (np.bincount(entity)[entity[3_000:]] == 1).all()
    assert cluster_quality(entity[:3_000], customers.truth["person"]).f1 > 0.97
    assert not caplog.records and capfd.readouterr() == ("", "")


def test_the_required_columns_are_enough_and_an_empty_one_is_harmless(customers):
    records = customers.records.select(*ANN, email=None)
    assert cluster_quality(resolve(records).entity, customers.truth["person"]).f1 > 0.85


def test_namesakes_emails_are_no_near_miss(customers):
    emails = ["ann.lee41@example.com", "ann.lee47@example.com", "ann.lea41@example.com"]
    anns = pl.DataFrame(ANN | {"email": emails})
    links = resolve(pl.concat([anns, customers.records[:1_000]], how="diagonal")).links
    assert links.filter(b=0)["level_email"].to_list() == ["different", "two edits"]


def test_records_need_no_date_of_birth(customers):
    entity = resolve(customers.records.drop("date_of_birth")).entity
    assert cluster_quality(entity, customers.truth["person"]).f1 > 0.96


def test_a_few_duplicates_are_found_with_assumed_error_rates(customers):
    once = customers.records.filter(customers.truth["household"].is_first_distinct())
    again = once.drop_nulls()[:5].with_columns(pl.col("surname") + "e", phone=None)
    with pytest.warns(UserWarning, match="too few duplicates"):
        entity = resolve(pl.concat([again, once.drop_nulls()], how="vertical_relaxed")).entity
    assert (entity[:5] == entity[5:10]).all() and len(set(entity)) == len(entity) - 5


def test_each_entity_becomes_a_tree_of_its_own_records(customers, resolved):
    graphs = entity_graphs(customers.records, resolved, customers.truth["evasive"])
    assert (graphs.sizes == np.bincount(resolved.entity)).all()
    owner = graphs.edges["entity"].to_numpy()
    assert (np.bincount(owner, minlength=len(graphs)) == graphs.sizes - 1).all()
    assert (graphs.edges["a"].to_numpy() < graphs.sizes[owner]).all()
    evasive = np.bincount(resolved.entity, customers.truth["evasive"]) > 0
    assert (graphs.fraud == evasive).all()


def test_equal_links_make_a_star_and_no_links_make_no_edges():
    records = pl.DataFrame({"totalValue": [1.0, 2, 3, 4], "items": 1})
    links = pl.DataFrame(list(combinations(range(4), 2)), ["b", "a"], orient="row")
    links = links.with_columns(weight=9.0, same_email=True)
    star = entity_graphs(records, resolution.Resolution(np.zeros(4, int), links))
    assert star.edges.drop("entity").rows() == [(1, 0, 0, 1), (2, 0, 0, 1), (3, 0, 0, 1)]
    assert np.isnan(star.fraud).all()
    assert entity_graphs(records, resolution.Resolution(np.arange(4), links[:0])).edges.is_empty()


def test_a_dirty_table_with_few_details_resolves():
    rows = pl.read_csv(public_file("fake_records"))
    entity = resolve(rows.drop("unique_id", "cluster")).entity
    assert cluster_quality(entity, rows["cluster"]).f1 > 0.92


def test_febrl_resolves_without_its_ids():
    records, person = read_febrl(public_file("febrl"))
    assert "rec_id" not in records.columns
    assert cluster_quality(resolve(records).entity, person).f1 > 0.99

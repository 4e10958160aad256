"""Mapping files as people type them, and what a mapping can say of IBM's laundering layout."""

import json
import tomllib
from dataclasses import asdict, replace
from datetime import datetime

import numpy as np
import pandas
import polars as pl
import pytest

from fraudlab.datasets import Mapping, from_frame, read_mapping, read_table
from fraudlab.datasets.mapping import stored_mapping
from fraudlab.datasets.proposal import propose_mapping
from fraudlab.errors import FraudlabError
from fraudlab.serving.live.events import read_payment
from tests.test_proposal import FRAME, accepted
from tests.test_reading import CLEAN, TIMES, export, read
from tests.worlds import MAPPING, MAPPING_TOML


def mapping_from(tmp_path, text):
    (tmp_path / "columns.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_mapping(tmp_path / "columns.toml")


def stored(mapping):
    return json.loads(json.dumps(asdict(mapping)))


@pytest.mark.parametrize(
    "text",
    [
        MAPPING_TOML.replace('"when"', "\u201cwhen\u201d").replace('"2d"', "\u20182d\u2019"),
        MAPPING_TOML.replace(" = ", "\xa0= "),
        f"```toml\n{MAPPING_TOML}\n```\n",
        "\ufeff" + MAPPING_TOML.replace("\n", "\r"),
        MAPPING_TOML.replace("label_delay", "Label-Delay").replace("[entities]", "[Entities]"),
        MAPPING_TOML.replace('"when"', '["when"]'),
    ],
)
def test_respellings_give_the_same_mapping(tmp_path, text):
    assert mapping_from(tmp_path, text) == MAPPING


def test_column_names_match_in_any_unicode_form(tmp_path):
    mapping = replace(MAPPING, time="\uff57hen", label="fraude\u0301")
    table = read(tmp_path, CLEAN.replace("fraud", "fraud\xe9"), mapping)
    assert table.rows.equals(read(tmp_path, CLEAN).rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("My mapping\n" + MAPPING_TOML, "at 'My mapping'.*start any other line with #"),
        (MAPPING_TOML.replace('"2d"', "2d"), "at 'label_delay = 2d'"),
        (MAPPING_TOML.encode("utf-16"), "save it as UTF-8"),
        ("", "is empty"),
        ('TIME = "x"\n' + MAPPING_TOML, "'time' twice"),
        (MAPPING_TOML + '\ntime_format = "%s"', "'time_format' below .entities."),
        (MAPPING_TOML.replace('"fraud"', '""'), "label must be a column name"),
        (MAPPING_TOML.replace('"when"', "[]"), "time must be a column name"),
        (MAPPING_TOML.replace('"payer"', '["payer", "fraud"]'), "leak"),
        ('vouched = ["age"]\n' + MAPPING_TOML, "vouches for 'age'"),
        ("settled = {}\n" + MAPPING_TOML, "unknown key 'settled'"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(FraudlabError, match=message):
        mapping_from(tmp_path, text)


def test_an_input_or_the_label_may_be_vouched_for_in_any_spelling():
    names = ["KIND ", "Fraud", "ref"]  # the audit searches the id too
    assert replace(MAPPING, vouched=names).vouched == names


@pytest.mark.parametrize(
    ("delay", "seconds", "words"),
    [
        ("7D", 604_800, "7 days"),
        ("30m", 1_800, "30 minutes"),
        ("3 min", 180, "3 minutes"),
        ("1w", 604_800, "1 week"),
        (500, 500, "500 units of time"),
    ],
)
def test_the_delay_in_words(delay, seconds, words):
    mapping = replace(MAPPING, label_delay=delay)
    assert (mapping.delay, mapping.delay_in_words) == (seconds, words)


@pytest.mark.parametrize(("delay", "count"), [("3M", 3), ("3m", 3), ("12 m", 12), ("36M", 36)])
def test_minutes_or_months_is_refused_but_was_minutes_in_a_stored_model(delay, count):
    with pytest.raises(FraudlabError, match=f'ambiguous.*"{count}min".*"{count * 30}d"'):
        replace(MAPPING, label_delay=delay)
    assert stored_mapping(stored(MAPPING) | {"label_delay": delay}).delay == count * 60


def test_a_stored_format_stays_stated_or_a_preference(tmp_path):
    stated = replace(MAPPING, time_format="%d/%m/%Y %H:%M")
    settled = read(tmp_path, export("%d/%m/%Y %H:%M")).mapping
    new_keys = ("settled", "joined", "vouched")
    release_030 = {key: value for key, value in stored(stated).items() if key not in new_keys}
    for settings in (stored(settled), release_030):
        assert read(tmp_path, CLEAN, stored_mapping(settings)).rows["time"].to_list() == TIMES
    with pytest.raises(FraudlabError, match="does not fit time_format"):
        read(tmp_path, CLEAN, stored_mapping(stored(stated)))


LAUNDERING_HEADER = (
    "Timestamp,From Bank,Account,To Bank,Account,Amount Received,Receiving Currency,Amount Paid,"
    "Payment Currency,Payment Format,Is Laundering\n"
)
LAUNDERING = Mapping(
    time="Timestamp",
    label="Is Laundering",
    label_delay="30d",
    amount="Amount Paid",
    same_accounts=["payer", "payee"],
    entities={"payer": ["From Bank", "Account"], "payee": ["To Bank", "Account.1"]},
)


def test_an_account_is_named_by_its_bank_and_number(tmp_path):
    parties = ["010,8000E30,10,8000E30", "1/2,3,1,2/3", "010,,010,8000E30"]
    rows = (f"2022/09/01 00:2{n},{ids},5,Euro,6,Yen,Wire,0\n" for n, ids in enumerate(parties))
    table = read(tmp_path, LAUNDERING_HEADER + "".join(rows), stored_mapping(stored(LAUNDERING)))
    assert table.rows.select("payer", "payee").rows() == [
        ("010/8000E30", "10/8000E30"),
        ("1\\/2/3", "1/2\\/3"),
        (None, "010/8000E30"),
    ]
    assert table.rows["time"][2] == datetime(2022, 9, 1, 0, 22)
    frame = pl.read_csv(tmp_path / "table.csv", infer_schema=False)
    for other in (frame, pandas.read_csv(tmp_path / "table.csv", dtype=str)):
        assert from_frame(other, LAUNDERING).rows.equals(table.rows)
    live = [read_payment(row | {"id": 1}, LAUNDERING) for row in frame.to_dicts()]
    assert live == [row | {"id": "1"} for row in table.rows.drop("source_row").to_dicts()]


def test_the_laundering_layout_is_proposed(tmp_path):
    random = np.random.default_rng(0)
    with (tmp_path / "t.csv").open("w") as file:
        file.write(LAUNDERING_HEADER)
        for time in FRAME["when"]:
            payer, payee = (f"0{n % 7},8000A{n:04X}" for n in random.integers(60, size=2))
            money = f"{random.uniform(1, 900):.2f},{random.choice(['Euro', 'Yen'])}"
            rest = f"{random.choice(['Wire', 'Cash'])},{int(random.random() < 0.1)}"
            file.write(f"{time:%Y/%m/%d %H:%M},{payer},{payee},{money},{money},{rest}\n")
    mapping = accepted(propose_mapping(tmp_path / "t.csv"))
    assert mapping.joined == LAUNDERING.joined and mapping.amount == "Amount Paid"
    assert mapping.same_accounts == list(mapping.entities)
    assert read_table(tmp_path / "t.csv", mapping).rows[mapping.same_accounts[0]].n_unique() == 60


def test_the_other_new_forms_are_proposed(tmp_path):
    expected = from_frame(FRAME, accepted(propose_mapping(FRAME))).rows
    when = pl.col("when")
    split = FRAME.with_columns(date=when.dt.to_string("%d/%m/%Y"), time=when.dt.time()).drop("when")
    assert tomllib.loads(propose_mapping(split))["time"] == ["date", "time"]
    (tmp_path / "days").mkdir()
    FRAME[:200].write_csv(tmp_path / "days/1.csv")
    FRAME[200:].select(FRAME.columns[::-1]).rename(str.upper).write_csv(tmp_path / "days/2.csv")
    (tmp_path / "twice.csv").write_text(FRAME[:200].write_csv() + FRAME[200:].write_csv())
    split.write_csv(tmp_path / "split.csv")
    FRAME.with_columns(when.dt.epoch("ms")).write_csv(tmp_path / "unix.csv")
    FRAME.write_excel(tmp_path / "t.xlsx", position="B3")
    for path in tmp_path.iterdir():
        assert read_table(path, accepted(propose_mapping(path))).rows.equals(expected), path

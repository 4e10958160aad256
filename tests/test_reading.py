"""Files as people save them give the clean file's table, or a message that names the cause."""

import gzip
import zipfile
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from fraudlab.datasets import (
    Mapping,
    from_frame,
    limits,
    read_mapping,
    read_table,
    simulate_bank,
    unpacking,
)
from fraudlab.datasets.values import FEW_CELLS
from fraudlab.errors import FraudlabError
from tests.conftest import public_file
from tests.worlds import MAPPING, MAPPING_TOML

HEADER = ["ref", "when", "payer", "payee", "value", "kind", "fraud"]
TIMES = [datetime(2024, 1, 2, 9, 5), datetime(2024, 1, 13, 0, 0), datetime(2024, 2, 1, 17, 30)]
AMOUNTS = [1234.5, -20.25, 7.0]
PAYERS = ["007", "7", "9223372036854775807"]


def export(times="%Y-%m-%d %H:%M:%S", amounts="{:.2f}".format, labels="010", separator=","):
    rows = [HEADER] + [
        [
            f"t{n}",
            TIMES[n].strftime(times),
            PAYERS[n],
            "Café",
            amounts(AMOUNTS[n]),
            "Chip",
            labels[n],
        ]
        for n in range(3)
    ]
    quoted = ([f'"{cell}"' if separator in cell else cell for cell in row] for row in rows)
    return "".join(separator.join(row) + "\n" for row in quoted)


def european(amount):
    return f"{amount:,.2f} €".translate(str.maketrans(",.", ".,"))


def read(tmp_path, text, mapping=MAPPING, name="table.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(tmp_path / name, mapping)


CLEAN = export()
SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": export(amounts=european, separator=";"),
    "tabs": export(separator="\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": 'Payments, "Q1\n\n' + CLEAN,
    "separator hint": "sep=;\n" + export(separator=";"),
    "empty rows": CLEAN.replace("\nt1", "\n\n,,,,,,\nt1") + ",,,,,,\n\n",
    "stray spaces": CLEAN.replace(",", " , "),
    "other letter case": CLEAN.replace("when,payer", "WHEN,Payer").replace("Chip", "CHIP"),
    "id with separators": CLEAN.replace(PAYERS[2], f'"{int(PAYERS[2]):,}"'),
    "full-width letters": CLEAN.replace("Chip", "\uff23hip"),
    "dollars": export(amounts="${:,.2f}".format),
    "accounting": export(amounts=lambda a: f"({-a})" if a < 0 else str(a)),
    "words for labels": export(labels=["No", "TRUE", "0.0"]),
    "day first": export("%d/%m/%Y %H:%M"),
    "month first": export("%m/%d/%y %I:%M %p"),
    "dots": export("%d.%m.%Y %H:%M:%S"),
    "month names": export("%B %d, %Y %H:%M"),
    "short month names": export("%d-%b-%y %H:%M"),
    "ISO with Z": export("%Y-%m-%dT%H:%M:%S.000Z"),
    "time zones": CLEAN.replace("09:05:00", "10:05:00+01:00").replace("17:30:00", "12:30:00-0500"),
    "midnight left out": CLEAN.replace(" 00:00:00", ""),
    "named offsets": CLEAN.replace("09:05:00", "10:05:00 UTC+01:00"),
    "a space before quotes": CLEAN.replace(",Café", ', "Café"'),
    "currency codes": export(amounts=lambda a: f"-CAD {-a}" if a < 0 else f"R$ {a}"),
    "spaces for thousands": export(amounts=lambda a: f"{a:,.2f} kr".replace(",", "\xa0")),
    "unsorted": "".join(CLEAN.splitlines(keepends=True)[n] for n in (0, 3, 1, 2)),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_variants_give_the_same_table(tmp_path, text):
    assert read(tmp_path, text).rows.drop("source_row").to_dict(as_series=False) == {
        "time": TIMES,
        "card": PAYERS,
        "merchant": ["Café"] * 3,
        "amount": AMOUNTS,
        "kind": ["chip"] * 3,
        "id": ["t0", "t1", "t2"],
        "label": [0, 1, 0],
    }


def test_gzip_other_encodings_and_pandas(tmp_path):
    clean = read(tmp_path, CLEAN).rows
    assert read(tmp_path, gzip.compress(CLEAN.encode()), name="t.csv.gz").rows.equals(clean)
    for encoding in ("cp1252", "utf-16"):
        mapping = replace(MAPPING, encoding=encoding)
        assert read(tmp_path, CLEAN.encode(encoding), mapping).rows.equals(clean)
    frame = pl.read_csv(CLEAN.encode(), schema_overrides={"payer": pl.String}, try_parse_dates=True)
    assert from_frame(frame.to_pandas(), MAPPING).rows.equals(clean)


AMBIGUOUS = export("%d/%m/%Y %H:%M").replace("13/01", "03/01")
REFUSED = {
    "day or month": (AMBIGUOUS, "row 2: column 'when'.*time_format"),
    "thousands or decimals": (export(amounts=lambda a: "1,234"), "column 'value'.*decimal ="),
    "bad number": (CLEAN.replace("-20.25", "twenty"), "row 3: column 'value' has 'twenty'"),
    "bad date": (CLEAN.replace("01-13", "02-31"), "row 3: column 'when'"),
    "no time": (CLEAN.replace("2024-01-13 00:00:00", ""), "row 3: column 'when' has an empty"),
    "unknown label": (export(labels="012"), "row 4: column 'fraud' has '2'.*unlabelled"),
    "rounded ids": (CLEAN.replace(PAYERS[2], "9.22337E+18"), "column 'payer'.*rounded"),
    "no id": (CLEAN.replace("t1", ""), "row 3: column 'ref'"),
    "wrong encoding": (CLEAN.encode("cp1252"), 'encoding = "cp1252"'),
    "twin columns": (CLEAN.replace("kind", "payer"), "two columns called 'payer'"),
    "misspelt column": (CLEAN.replace("value", "values"), "did you mean 'values'"),
    "extra field, not all mapped": (
        CLEAN.replace("\n", ",0\n").replace("-20.25,Chip", "-20.25,Chip,1"),
        "more fields",
    ),
    "extra field": (CLEAN.replace("-20.25", "-20,25"), "row 3 .* more fields"),
    "missing field": (CLEAN.replace("Chip,1", "1"), "row 3 .* fewer fields"),
    "stray quote": (CLEAN.replace("Café,-", '5" tv,-'), "line 3 .* stray quotation mark"),
    "thousands points": (export(amounts=lambda a: f"{abs(a) % 900:.0f}.500"), "'value'.*decimal ="),
    "totals row": (CLEAN + "Total,,,,1221.25,,\n", "row 5: column 'when'.*delete"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_read_is_named(tmp_path, text, message):
    with pytest.raises(FraudlabError, match=message):
        read(tmp_path, text)


def test_the_order_of_day_and_month_is_remembered_for_a_later_file(tmp_path):
    settled = read(tmp_path, export("%d/%m/%Y %H:%M")).mapping
    assert read(tmp_path, AMBIGUOUS, settled).rows["time"][1] == datetime(2024, 1, 3)
    assert read(tmp_path, CLEAN, settled).rows["time"].to_list() == TIMES
    with pytest.raises(FraudlabError, match="does not fit time_format"):
        read(tmp_path, export("%m/%d/%Y %H:%M"), settled)


def test_unlabelled_values_and_plain_numbers_for_time(tmp_path):
    mapping = replace(MAPPING, label_delay=5, unlabelled=[2])
    table = read(tmp_path, export("%j", labels=["2", "1", ""]), mapping)
    assert table.rows["label"].to_list() == [None, 1, None]
    assert table.clock.to_list() == [2, 13, 32]


def test_tabformer_card_ids_do_not_collide():
    rows = simulate_bank(1_000).transactions.head(2)
    twins = rows.with_columns(User=pl.Series([1, 11]), Card=pl.Series([11, 1]))
    assert from_frame(twins).rows["card"].n_unique() == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("label_delay", "label_dealy", "did you mean 'label_delay'"),
        ('label_delay = "2d"', "", "needs 'label_delay'"),
        ('"2d"', '"2 months"', "not a duration"),
        ('"2d"', "-1", "0 or more"),
        ('merchant = "payee"', "", "2 to 8 columns"),
        ('["kind"]', '"kind"', "categorical must be a list"),
        ('["kind"]', '["FRAUD"]', "leak"),
        ('"when"', "when", "not valid UTF-8 TOML"),
    ],
)
def test_mapping_mistakes_are_named(tmp_path, old, new, message):
    (tmp_path / "columns.toml").write_text(MAPPING_TOML.replace(old, new))
    with pytest.raises(FraudlabError, match=message):
        read_mapping(tmp_path / "columns.toml")


def test_a_later_column_settles_the_decimal_mark():
    frame = pl.read_csv(CLEAN.encode(), infer_schema=False).with_columns(
        value=pl.Series(["1.250", "12.500", "3.000"]), fee=pl.lit("0,25")
    )
    table = from_frame(frame, replace(MAPPING, numeric=["fee"]))
    assert table.rows["amount"].to_list() == [1_250, 12_500, 3_000]


def test_frames_with_awkward_types():
    frame = pl.read_csv(CLEAN.encode())
    mixed = frame.to_pandas().assign(payer=[7, "007", None])
    assert from_frame(mixed, MAPPING).rows["card"].to_list() == ["7", "007", None]
    for awkward, message in [
        (frame.cast({"payer": pl.Float64}), "row 3: column 'payer'.*rounded"),
        (frame.with_columns(kind=[1]), "'kind' as List"),
        ("table.csv", "pass a Polars or pandas frame"),
    ]:
        with pytest.raises(FraudlabError, match=message):
            from_frame(awkward, MAPPING)


def zipped(tmp_path, members):
    with zipfile.ZipFile(tmp_path / "table.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return tmp_path / "table.zip"


def test_a_zip_must_hold_one_csv_file(tmp_path):
    path = zipped(tmp_path, {"a/t.csv": CLEAN, "__MACOSX/._t.csv": "x", "README": "x"})
    assert read_table(path, MAPPING).rows.equals(read(tmp_path, CLEAN).rows)
    with pytest.raises(FraudlabError, match="cut short"):
        read(tmp_path, path.read_bytes()[:-30], name="half.zip")
    with pytest.raises(FraudlabError, match="holds 2 CSV files"):
        read_table(zipped(tmp_path, {"a.csv": CLEAN, "b.csv": CLEAN}), MAPPING)


def test_ids_rounded_by_a_real_spreadsheet_are_refused():
    saved = public_file("tabformer-excerpt").with_name("User0_saved_by_excel.csv")
    if not saved.is_file():
        pytest.skip(f"{saved} comes only with a mirror")
    with pytest.raises(FraudlabError, match=r"column 'Merchant Name'.*rounded"):
        read_table(saved)


@pytest.mark.parametrize(
    ("limit", "value"), [("MOST_ROWS", 2), ("MOST_COLUMNS", 6), ("MOST_BYTES", 100)]
)
def test_each_limit_holds_for_each_kind_of_file(tmp_path, monkeypatch, limit, value):
    (tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    pl.read_csv(CLEAN.encode()).write_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(limits, limit, value)
    for path in (tmp_path / "t.csv", tmp_path / "t.parquet", zipped(tmp_path, {"t.csv": CLEAN})):
        with pytest.raises(FraudlabError, match="over the limit"):
            read_table(path, MAPPING)


def test_an_oversized_archive_is_refused_from_its_start(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "FORECAST_AFTER", 1)
    monkeypatch.setattr(limits, "MOST_BYTES", 50 * 2**20)
    # Reading on to the third megabyte would meet bytes that are not text.
    part = gzip.compress(CLEAN.encode() * 10_000)
    packed = part + gzip.compress(b"\xff") + part * 3_000  # long beside gzip's read-ahead
    with pytest.raises(FraudlabError, match=r"over the limit of .* unpacked"):
        read(tmp_path, packed, name="t.csv.gz")
    with pytest.raises(FraudlabError, match="a line over the limit"):
        read(tmp_path, "a" * 2**21)


@pytest.mark.parametrize("spelling", ["%F %T", "%d/%m/%Y %H:%M", "%s"])
def test_a_long_file_reads_as_its_short_pieces_do(tmp_path, spelling):
    """Long columns take short cuts that short ones do not."""
    rng, rows = np.random.default_rng(0), 3 * FEW_CELLS
    minutes = pl.Series(rng.permutation(200 * rows)[:rows] * 60_000_000 + 1_600_000_020_000_000)
    frame = pl.DataFrame(
        {
            "when": minutes.cast(pl.Datetime("us")).dt.to_string(spelling),
            "who": rng.choice([" 007", "7.0", "a", ""], rows),
            "shop": rng.choice(["x", "y ", ""], rows),
            "sum": [f"{cents / 100:.2f}" for cents in rng.integers(-999, 99_999, rows)],
            "bad": rng.choice(["Yes", "no", ""], rows),
        }
    )
    mapping = Mapping("when", "bad", "1d", {"card": "who", "merchant": "shop"}, "sum")
    frame.write_csv(path := tmp_path / "long.csv")
    as_money = frame.with_columns("$" + pl.col("sum"))
    pieces = [from_frame(piece, mapping).rows for piece in as_money.iter_slices(FEW_CELLS)]
    expected = pl.concat(pieces).sort("time").drop("source_row")
    assert read_table(path, mapping).rows.drop("source_row").equals(expected)

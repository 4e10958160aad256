"""Public data sets: where they come from, and fetching them safely."""

import hashlib
import os
import shutil
import sys
import tarfile
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import polars as pl
from tqdm import tqdm

from fraudlab.errors import FraudlabError, first_line
from fraudlab.files import CHECKOUT, written_whole
from fraudlab.progress import track, watched

GITHUB = "https://raw.githubusercontent.com"
WRONG_CHECKSUM = "has the wrong checksum, so it is damaged or has changed, and was not used."


@dataclass(frozen=True)
class PublicSet:
    """`file` is the path under the data folder or a mirror, and `sha256` its `_sha256`."""

    file: str
    url: str
    sha256: str
    about: str
    licence: str
    unpacked: str | None = None  # where the archive's CSV goes
    elsewhere: str | None = None  # the publisher's other copy, which only a browser can fetch


SETS = {
    "tabformer": PublicSet(
        "tabformer/transactions.tgz",
        "https://media.githubusercontent.com/media/IBM/TabFormer/"
        "17c59d731a64f11295228348640a7d1de656df0b/data/credit_card/transactions.tgz",
        "e9f589a0958f40d60f81b1a2e8428db86e00c05755caf44fb055827976c0efa2",
        "IBM's TabFormer: 24 million synthetic card payments (279 MB to download)",
        "Apache-2.0",
        unpacked="tabformer/transactions.csv",
        elsewhere="https://ibm.box.com/v/tabformer-data",  # for when its Git LFS quota is spent
    ),
    "tabformer-excerpt": PublicSet(
        "tabformer/User0_credit_card_transactions.csv",
        f"{GITHUB}/gchechic/code-optimization-challenge/"
        "6d045472ba8200b3f0e2417bf98a6ca2b2ab04c1/User0_credit_card_transactions.csv",
        "61c4ed49a98bf924c5df0a740e1c415b91624c83821f8415bd8db34c2d6a0d3c",
        "The first user of IBM's TabFormer: 19,963 payments (2 MB)",
        "Apache-2.0",
    ),
    "handbook": PublicSet(
        "handbook/2018-05-01_to_08-14.parquet",
        f"{GITHUB}/Fraud-Detection-Handbook/simulated-data-raw/"
        "6e67dbd0a3bfe0d7ec33abc4bce5f37cd4ff0d6a/data",
        "7e50765108a30bbf584ae10721dfb9dc2dfa340de73af63aac45555d60e09aa5",
        "Le Borgne et al.'s Fraud Detection Handbook: a million simulated payments (60 MB)",
        "none stated by the publisher",
    ),
    "febrl": PublicSet(
        "febrl/dataset3.csv",
        f"{GITHUB}/moj-analytical-services/splink_datasets/"
        "75876d806d9eff72072d21878150ee50a96d5f41/data/febrl/dataset3.csv",
        "0e667330458ae88dd3d6b9cab39af4e7629a2fef98a810d0ea5f15e48220bdbf",
        "FEBRL: 5,000 generated person records with duplicates (0.5 MB)",
        "MIT repository",
    ),
    "fake_records": PublicSet(
        "splink/fake_1000.csv",
        f"{GITHUB}/moj-analytical-services/splink_datasets/"
        "75876d806d9eff72072d21878150ee50a96d5f41/data/fake_1000.csv",
        "66f9b8f92b9b082ef982fe18c77030fbed8780f06ce1d40d7106be5a72392e2a",
        "Splink's fake_1000: 1,000 generated person records with few details (0.1 MB)",
        "MIT repository",
    ),
    "amlsim": PublicSet(
        "amlsim/20K_fanin200cycle200.tgz",
        f"{GITHUB}/IBM/AMLSim/"
        "7338a4bcb1af9bcfea2201ad7daccfe2a4d569ca/sample/20K_fanin200cycle200.tgz",
        "f187bc5784223cdee137ac603164f7183fd58f114090f39e2a12543b6bf48319",
        "IBM's AMLSim: 20,000 simulated accounts, with laundering among their transfers (1 MB)",
        "Apache-2.0",
    ),
    "tolokers": PublicSet(
        "tolokers/tolokers.npz",
        f"{GITHUB}/yandex-research/heterophilous-graphs/"
        "a431395582e929d88271309716bea4fe24ce6318/data/tolokers.npz",
        "dacf3ac94cec53d03cd2adb5255c08b33dee1656c33ca8164a464bd9450a1667",
        "Yandex Research's Tolokers: 11,758 real crowd workers, and who was banned (1 MB)",
        "MIT",
    ),
    "sffsd": PublicSet(
        "sffsd/S-FFSD.zip",
        f"{GITHUB}/AI4Risk/antifraud/a5aa2c75d01f7c163eb79a3d7c6af986960fceb2/data/S-FFSD.zip",
        "7dadda00a45162b648ccb98e1c2d21861358c61665abad517ff392ba11e3e434",
        "Xiang et al.'s S-FFSD: 77,881 simulated payments, most of them unlabelled (1 MB)",
        "GPL-3.0 repository",
    ),
    "bitcoin_otc": PublicSet(
        "bitcoin_otc/otc_network.csv",
        f"{GITHUB}/fpour/TGBase/ec3e4c8757d657fff5a8b2d20455a02a71ed993d/data/otc/otc_network.csv",
        "76bd9d8f1d3ff9a1813d9fc8e6902a0ee4d0a2f8c1003842dbc9ec79149ab60c",
        "Kumar et al.'s Bitcoin OTC, through SNAP: 35,592 real ratings among traders (1 MB)",
        "none stated by the publisher",
    ),
    "bitcoin_otc-labels": PublicSet(
        "bitcoin_otc/otc_gt.csv",
        f"{GITHUB}/fpour/TGBase/ec3e4c8757d657fff5a8b2d20455a02a71ed993d/data/otc/otc_gt.csv",
        "73dab2edf3004b112cedaf75cbc4c953981798bfaa83eac3fa5bac2d59a3d040",
        "Bitcoin OTC's 180 fraudulent and 136 benign traders (2 kB)",
        "none stated by the publisher",
    ),
}
HANDBOOK_DAYS = [date(2018, 5, 1) + timedelta(days) for days in range(106)]
# The SHA-256 of the daily files' own SHA-256s, in hex, joined in date order.
HANDBOOK_DAYS_SHA256 = "049414b81db0bd4519d69bedb4a72a1e23ca54155e5c785a64a9a41fd922be1d"


def data_folder() -> Path:
    default = CHECKOUT / "data" if CHECKOUT else Path.home() / ".cache" / "fraudlab"
    return Path(os.environ.get("FRAUDLAB_DATA") or default).absolute()


def find(name: str) -> Path | None:
    """The set's table if it is on this machine. Never uses the network."""
    entry = _entry(name)
    own = data_folder() / (entry.unpacked or entry.file)
    if own.is_file():
        return own
    return None if entry.unpacked else _in_mirror(entry)


def get(name: str, file: Path | None = None) -> Path:
    """The set's table in the data folder, taken from `file`, the mirror or its publisher."""
    entry = _entry(name)
    target = data_folder() / (entry.unpacked or entry.file)
    if target.is_file():
        return target
    source = _verified(file, entry) if file else _in_mirror(entry)
    with written_whole(target) as draft:
        fetched = draft.with_name("fetched")
        if not source and name == "handbook":
            _assemble_handbook(entry.url, fetched)
        elif not source:
            by_hand = f"run `fraudlab data get {name} --file FILE` on {Path(entry.file).name} from"
            _download(
                entry.url, fetched, entry.sha256, entry.elsewhere and f"{by_hand} {entry.elsewhere}"
            )
        if entry.unpacked:
            _unpack_csv(source or fetched, draft)
        else:  # not renamed, because only its owner may read a file that pooch writes
            shutil.copyfile(source or fetched, draft)
    return target


def _entry(name: str) -> PublicSet:
    if name not in SETS:
        raise FraudlabError(f"There is no data set '{name}': choose from {', '.join(SETS)}.")
    return SETS[name]


def _in_mirror(entry: PublicSet) -> Path | None:
    mirror = os.environ.get("FRAUDLAB_MIRROR")
    if not mirror or not (path := Path(mirror).absolute() / entry.file).is_file():
        return None
    return _verified(path, entry)


def _verified(path: Path, entry: PublicSet) -> Path:
    if not path.is_file():
        raise FraudlabError(f"There is no file {path}.")
    if _sha256(path) != entry.sha256:
        raise FraudlabError(f"{path} {WRONG_CHECKSUM}")
    return path


def _sha256(path: Path) -> str:
    """Of the bytes; or of the values, for the Handbook's table, which each machine writes."""
    if path.suffix == ".parquet":
        time, cents = pl.col("TX_DATETIME").dt.epoch("s"), (pl.col("TX_AMOUNT") * 100).round()
        columns = "TRANSACTION_ID", "CUSTOMER_ID", "TERMINAL_ID", "TX_FRAUD", time, cents
        try:
            values = pl.read_parquet(path, glob=False).select(columns).cast(pl.Int64)
        except pl.exceptions.PolarsError:
            return "unreadable"
        return hashlib.sha256(values.sort("TRANSACTION_ID").to_numpy().tobytes()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(
    url: str, target: Path, sha256: str | None = None, otherwise: str | None = None
) -> None:
    import pooch  # only here, as servers and GPU hosts do without it

    pooch.get_logger().setLevel("WARNING")  # or it reports every file
    hidden = not watched()
    # pooch sets the total, but takes a bar that has none for no bar.
    bar = tqdm(total=1, unit="B", unit_scale=True, file=sys.stdout, leave=False, disable=hidden)
    downloader = pooch.HTTPDownloader(bar, chunk_size=2**16, timeout=60)
    try:
        with bar:
            pooch.retrieve(url, sha256, target.name, target.parent, downloader=downloader)
    except OSError as error:  # which all of requests' errors are
        otherwise = otherwise or "set FRAUDLAB_MIRROR to a folder that has the file"
        raise FraudlabError(
            f"The download of {url} did not finish ({first_line(error)}): nothing was kept, so "
            f"run the command again, or {otherwise}."
        ) from None
    except ValueError:  # as when Git LFS sends a pointer in the file's place
        instead = f" Instead, {otherwise}." if otherwise else ""
        raise FraudlabError(f"{url} {WRONG_CHECKSUM}{instead}") from None


def _unpack_csv(archive: Path, target: Path) -> None:
    with tarfile.open(archive) as files:
        member = max(files, key=lambda entry: entry.size)
        files.extract(member.replace(name=target.name), target.parent, filter="data")


def _assemble_handbook(url: str, target: Path) -> None:
    import pandas

    days = [target.with_name(f"{day}.pkl") for day in HANDBOOK_DAYS]
    for day in track(days, "Days"):
        _download(f"{url}/{day.name}", day)
    # A pickle can run code, so none is opened until all are known to be the publisher's.
    if hashlib.sha256("".join(map(_sha256, days)).encode()).hexdigest() != HANDBOOK_DAYS_SHA256:
        raise FraudlabError(f"{url} {WRONG_CHECKSUM}")
    rows = pandas.concat(map(pandas.read_pickle, days)).drop(
        columns=["TX_TIME_SECONDS", "TX_TIME_DAYS"]
    )
    pl.from_pandas(rows.infer_objects()).write_parquet(target)

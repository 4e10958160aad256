"""Downloads, against a server on loopback."""

import hashlib
import io
import pickle
import sys
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import polars as pl
import pooch
import pytest

from fraudlab.cli import main
from fraudlab.datasets import public

BODY = b"a,b\n" * 1000


def sha256(contents):
    return hashlib.sha256(contents).hexdigest()


@pytest.fixture
def publish(folder, monkeypatch):
    """Serve `body` as the set `name`, which expects `checksum_of`. Only `sent` bytes arrive."""
    served = {}

    class Publisher(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(served["status"])
            self.send_header("Content-Length", str(len(served["body"])))
            self.end_headers()
            self.wfile.write(served["body"][: served["sent"]])

        def log_message(self, *arguments):
            pass

    server = HTTPServer(("127.0.0.1", 0), Publisher)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("FRAUDLAB_DATA", str(folder / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("FRAUDLAB_MIRROR", raising=False)

    def serve(name, body, checksum_of=None, sent=None, status=200):
        served.update(body=body, sent=sent, status=status)
        url = f"http://127.0.0.1:{server.server_port}/file"
        entry = replace(public.SETS[name], url=url, sha256=sha256(checksum_of or body))
        monkeypatch.setitem(public.SETS, name, entry)

    yield serve
    server.shutdown()
    server.server_close()


def test_get_shows_the_licence_and_list_shows_the_file(publish, capsys):
    publish("tabformer-excerpt", BODY)
    assert public.find("tabformer-excerpt") is None
    assert main(["data", "get", "tabformer-excerpt"]) == 0
    assert "Apache-2.0" in capsys.readouterr().out
    assert public.find("tabformer-excerpt").read_bytes() == BODY
    assert main(["data", "list"]) == 0
    assert str(public.find("tabformer-excerpt")) in capsys.readouterr().out


def test_an_interrupted_download_leaves_nothing_and_can_be_repeated(publish, refusal):
    publish("tabformer-excerpt", BODY, sent=100)
    assert "did not finish" in refusal("data get tabformer-excerpt")
    publish("tabformer-excerpt", BODY)
    assert public.get("tabformer-excerpt").read_bytes() == BODY


def test_a_file_that_is_gone_is_not_taken_for_a_damaged_one(publish, refusal):
    publish("tabformer-excerpt", b"gone", status=404)
    assert "did not finish (404" in refusal("data get tabformer-excerpt")


def test_a_download_has_the_permissions_of_any_new_file(publish, folder):
    publish("tabformer-excerpt", BODY)
    (folder / "new").touch()
    assert public.get("tabformer-excerpt").stat().st_mode == (folder / "new").stat().st_mode


@pytest.mark.parametrize("watched", [False, True])
def test_only_a_person_sees_progress(publish, capsys, caplog, monkeypatch, watched):
    publish("tabformer-excerpt", BODY)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: watched)
    monkeypatch.setattr(pooch.get_logger(), "handlers", [caplog.handler])
    public.get("tabformer-excerpt")
    shown = capsys.readouterr()
    assert ("B/s" in shown.out, shown.err, caplog.text) == (watched, "", "")


def test_a_bad_checksum_leaves_nothing(publish, refusal):
    publish("tabformer-excerpt", BODY, checksum_of=b"something else")
    assert "wrong checksum" in refusal("data get tabformer-excerpt")


def test_the_mirror_comes_first_and_is_verified(publish, refusal, folder, monkeypatch):
    publish("tabformer-excerpt", b"never asked for", checksum_of=BODY)
    monkeypatch.setenv("FRAUDLAB_MIRROR", "mirror")
    mirrored = folder / "mirror" / public.SETS["tabformer-excerpt"].file
    mirrored.parent.mkdir(parents=True)
    mirrored.write_bytes(BODY[:-1])
    assert "wrong checksum" in refusal("data get tabformer-excerpt")
    mirrored.write_bytes(BODY)
    assert public.get("tabformer-excerpt").read_bytes() == BODY


def packed():
    archive, member = io.BytesIO(), tarfile.TarInfo("card_transaction.v1.csv")
    member.size = len(BODY)
    with tarfile.open(fileobj=archive, mode="w:gz") as files:
        files.addfile(member, io.BytesIO(BODY))
    return archive.getvalue()


def test_an_archive_is_unpacked(publish):
    publish("tabformer", packed())
    assert public.get("tabformer").read_bytes() == BODY


@pytest.mark.parametrize("status", [200, 403, 404])
def test_with_its_quota_spent_tabformer_comes_from_disk(publish, refusal, folder, status):
    (folder / "mine.tgz").write_bytes(archive := packed())
    (folder / "cut.tgz").write_bytes(archive[:-1])
    publish("tabformer", b"version https://git-lfs", checksum_of=archive, status=status)
    said = refusal("data get tabformer")
    assert "--file FILE` on transactions.tgz from https://ibm.box.com/v/tabformer-data" in said
    assert "wrong checksum" in refusal("data get tabformer --file cut.tgz")
    assert "There is no file" in refusal("data get tabformer --file other.tgz")
    assert main(["data", "get", "tabformer", "--file", "mine.tgz"]) == 0
    assert public.find("tabformer").read_bytes() == BODY


def test_daily_pickles_are_opened_only_once_verified(publish, refusal, monkeypatch):
    columns = {"CUSTOMER_ID": [5], "TX_TIME_SECONDS": [1], "TX_TIME_DAYS": [0]}
    day = pickle.dumps(pd.DataFrame(columns, dtype=object))
    publish("handbook", b"not a pickle")
    assert "wrong checksum" in refusal("data get handbook")
    publish("handbook", day)
    monkeypatch.setattr(public, "HANDBOOK_DAYS_SHA256", sha256(sha256(day).encode() * 106))
    assert pl.read_parquet(public.get("handbook"))["CUSTOMER_ID"].to_list() == [5] * 106


def test_an_unknown_set_lists_the_known_ones(refusal):
    assert "handbook" in refusal("data get nothing")

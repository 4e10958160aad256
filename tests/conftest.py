import os
from dataclasses import replace

import pytest
from hypothesis import settings

from fraudlab import pipeline
from fraudlab.cli import main
from fraudlab.datasets import public
from fraudlab.models.links import LinkSettings
from fraudlab.models.xgboost import fit_xgboost
from fraudlab.pipeline.training_set import training_set
from tests.worlds import MAPPING_TOML, random_table

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
QUICK = pipeline.Settings(links=LinkSettings(width=16, steps=10), device="cpu", model="embeddings")


def sensitive_model(table):
    """Trees that overfit the random labels, so that a change in any feature shows in the scores."""
    matrix = training_set(table, QUICK)
    trees = fit_xgboost((matrix.features["embeddings"], matrix.labels, None), device="cpu")
    return replace(pipeline.train(table, QUICK), trees=trees)


@pytest.fixture(scope="session")
def model():
    """Trained on January; the random table goes on into February."""
    return sensitive_model(random_table().before("2024-01-29"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, but for the mapping of the test tables."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "columns.toml").write_text(MAPPING_TOML)
    return tmp_path


@pytest.fixture
def refusal(folder, capsys):
    """Run a command that must fail with one sentence and write nothing. Returns the sentence."""

    def run(command):
        before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        capsys.readouterr()
        assert main(command.split()) == 1
        (sentence,) = capsys.readouterr().err.splitlines()
        after = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        assert after == before
        assert sentence.endswith((".", "?"))
        return sentence

    return run


def public_file(name):
    if path := public.find(name):
        return path
    where = os.environ.get("FRAUDLAB_MIRROR", "a mirror")
    pytest.skip(f"{name} is not in the data folder or {where}: run `fraudlab data get {name}`")

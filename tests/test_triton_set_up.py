"""Triton's environment is built once, and whole or not at all. Nothing here is downloaded."""

import platform
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fraudlab.cli import main
from fraudlab.errors import FraudlabError
from fraudlab.serving.triton import environment

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Triton needs Linux")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FRAUDLAB_CACHE", str(tmp_path / "my cache"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setattr(environment, "why_unsupported", lambda: None)
    return tmp_path / "my cache"


def folders(cache):
    return [path for path in cache.iterdir() if path.is_dir()]


def build_a_little(folder):
    for part in (environment.SERVER, environment.LIBPYTHON):
        (folder / part).parent.mkdir(parents=True)
        (folder / part).touch()


def test_a_failed_download_is_explained_and_the_next_try_succeeds(cache, tmp_path, monkeypatch):
    wheel = tmp_path / "mock-1-py3-none-any.whl"
    monkeypatch.setattr(environment, "PINS", (str(wheel),))
    # Any Python will do for a mock, and this machine need have no other.
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    monkeypatch.setenv("PATH", str(Path(sys.executable).resolve().parent))
    monkeypatch.setattr(environment, "PYTHON", python)
    for name in ("TRITON", "SERVER", "BACKENDS"):
        moved = str(getattr(environment, name)).replace("3.12", python)
        monkeypatch.setattr(environment, name, Path(moved))
    monkeypatch.setattr(environment, "find_libpython", lambda python: library)
    (library := tmp_path / "library").touch()
    with pytest.raises(FraudlabError, match=r"could not be set up .*mock-1.* again"):
        environment.set_up()
    assert not folders(cache)
    assert "fraudlab serve --set-up" in environment.why_unavailable()

    triton = "pytriton/tritonserver"
    with zipfile.ZipFile(wheel, "w") as archive:
        stub = f"python_backend_stubs/{environment.PYTHON}/triton_python_backend_stub"
        for name in ("bin/tritonserver", "backends/python/library", stub):
            archive.writestr(f"{triton}/{name}", "")
        archive.writestr("mock-1.dist-info/RECORD", "")
        archive.writestr(
            "mock-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: mock\nVersion: 1"
        )
        archive.writestr("mock-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
    folder = environment.set_up()
    assert (folder / environment.BACKENDS / "python" / "triton_python_backend_stub").is_file()
    assert environment.why_unavailable() is None

    library.unlink()  # as when its Python is removed
    assert "fraudlab serve --set-up" in environment.why_unavailable()
    (library := tmp_path / "another").touch()
    environment.set_up()
    assert environment.why_unavailable() is None


def test_a_python_that_cannot_be_had_is_named(cache, monkeypatch):
    monkeypatch.setattr(environment, "PYTHON", "3.11.99")
    with pytest.raises(FraudlabError, match=r"Triton needs Python 3.11.99 .* on PATH"):
        environment.set_up()
    assert not folders(cache)


def test_an_interrupted_set_up_keeps_nothing(cache, monkeypatch):
    def interrupted(folder):
        build_a_little(folder)
        raise KeyboardInterrupt

    monkeypatch.setattr(environment, "_build", interrupted)
    assert main(["serve", "--set-up"]) == 130
    assert not folders(cache)


def test_several_at_once_build_once_and_remove_a_killed_runs_draft(cache, monkeypatch):
    builds = []
    monkeypatch.setattr(environment, "_build", lambda at: (builds.append(at), build_a_little(at)))
    (cache / f".{environment.environment_folder().name}.killed" / "half").mkdir(parents=True)
    with ThreadPoolExecutor(4) as pool:
        results = set(pool.map(lambda _: environment.set_up(), range(4)))
    assert len(builds) == 1
    assert folders(cache) == list(results)


@pytest.mark.parametrize(
    ("system", "machine", "libc"),
    [
        ("Darwin", "arm64", ("", "")),
        ("Windows", "AMD64", ("", "")),
        ("Linux", "x86_64", ("glibc", "2.31")),
        ("Linux", "x86_64", ("", "")),
        ("Linux", "ppc64le", ("glibc", "2.39")),
    ],
)
def test_an_unsupported_system_is_told_so(system, machine, libc, monkeypatch, refusal, capsys):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "libc_ver", lambda: libc)
    for command in ("serve model", "serve --set-up"):
        assert f"glibc 2.35 or later, and this is {system} on {machine}" in refusal(command)
    assert main(["serve", "--set-up", "--if-supported"]) == 0
    assert "without Triton" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("libdir", "found_in"),
    [
        pytest.param("lib", "lib", id="pyenv or conda"),
        pytest.param("lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu", id="Debian"),
        pytest.param("where it was built", "lib", id="uv"),
    ],
)
def test_libpython_is_found(libdir, found_in, tmp_path):
    python = tmp_path / "python"
    python.write_text(f"#!/bin/sh\necho '{tmp_path}'\necho '{tmp_path / libdir}'\n")
    python.chmod(0o700)
    assert environment.find_libpython(python) is None
    library = tmp_path / found_in / environment.LIBPYTHON.name
    library.parent.mkdir(parents=True)
    library.touch()
    assert environment.find_libpython(python) == library


def test_triton_runs_the_xgboost_that_trains_the_trees():
    (pin,) = [pin for pin in environment.PINS if pin.startswith("xgboost")]
    assert f"\n{pin} " in (Path(__file__).parents[1] / "requirements.lock").read_text()

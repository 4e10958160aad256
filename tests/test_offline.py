"""The offline folder. Gathering needs an index, so a stand-in for pip and uv records the calls."""

import subprocess
import sys

import pytest

from fraudlab.course.lessons import LESSON_DATA, find_lessons
from fraudlab.errors import FraudlabError
from scripts import gather_offline
from scripts.install_offline import PYTHON


@pytest.fixture
def calls(monkeypatch):
    made = []

    def tool(name, *arguments):
        made.append([name, *map(str, arguments)])
        return "numpy==2\n"

    monkeypatch.setattr(gather_offline, "tool", tool)
    return made


def gather(out, *systems, python=PYTHON):
    gather_offline.gather(out, list(systems), [python], with_data=False, site=out / "no site")


def test_the_data_gathered_is_what_the_lessons_ask_for():
    text = "".join(source.read_text(encoding="utf-8") for source in find_lessons())
    asked = {name for name in gather_offline.public.SETS if f'"{name}"' in text}
    assert asked - {"tabformer"} == set(LESSON_DATA)


def test_a_folder_with_other_files_is_left_alone(tmp_path, calls):
    (tmp_path / "install.py").write_text("mine")
    with pytest.raises(FraudlabError, match="other files"):
        gather(tmp_path, "windows-amd64")
    assert (tmp_path / "install.py").read_text() == "mine" and not calls


def test_an_unfinished_folder_has_no_installer(tmp_path, calls, monkeypatch):
    gather(tmp_path, "windows-amd64")
    assert (tmp_path / "install.py").exists()

    def lost_connection(*arguments):
        raise FraudlabError("pip stopped")

    monkeypatch.setattr(gather_offline, "download", lost_connection)
    with pytest.raises(FraudlabError):
        gather(tmp_path, "macos-arm64")
    assert not (tmp_path / "install.py").exists()
    assert [path.name for path in tmp_path.glob("requirements/*/*")] == ["windows-amd64.txt"]


def test_the_installer_names_a_system_that_the_folder_lacks(tmp_path, calls):
    other = "macos-arm64" if sys.platform == "win32" else "windows-amd64"
    gather(tmp_path / "stick", other)
    command = [sys.executable, tmp_path / "stick" / "install.py", tmp_path / "course"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and f"the folder is for {other}" in done.stderr
    assert not (tmp_path / "course").exists()


def test_the_installer_names_the_python_that_the_folder_is_for(tmp_path, calls):
    gather(tmp_path / "stick", "windows-amd64", python="3.99")
    command = [sys.executable, tmp_path / "stick" / "install.py", tmp_path / "course"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and f"Python {PYTHON}, and the folder is for 3.99" in done.stderr
    assert not (tmp_path / "course").exists()

"""DGL is installed apart from the package, and the course goes on without it."""

import subprocess
import sys
import zipfile
from hashlib import sha256

import nbformat
import pytest

from fraudlab.cli import main, workspace
from fraudlab.course import dgl_wheel
from fraudlab.course.lessons import find_lessons
from fraudlab.course.running import run_lesson
from fraudlab.errors import FraudlabError

LESSON = """\
# %%
from fraudlab_support.optional_dgl import dgl_or_skip

dgl = dgl_or_skip()

# %%
# Needs DGL
print(dgl.rand_graph(3, 5).num_edges())

# %%
print("The end")
"""
USERS = [path for path in find_lessons() if "dgl_or_skip" in path.read_text(encoding="utf-8")]


@pytest.fixture
def hide_dgl(tmp_path, monkeypatch):
    """From the kernels that start after the call."""
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['dgl'] = None\n")
    return lambda: monkeypatch.setenv("PYTHONPATH", str(tmp_path))


@pytest.fixture
def empty_environment(tmp_path, monkeypatch):
    """With an index that holds a mock of DGL's wheel. Returns the wheel and the Python."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python = tmp_path / "env" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    version = "1.1.2" if sys.platform == "win32" else "1.1.3"
    wheel, about = tmp_path / f"dgl-{version}-py311-none-any.whl", f"dgl-{version}.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("dgl/__init__.py", "")
        archive.writestr(f"{about}/RECORD", "")
        archive.writestr(
            f"{about}/METADATA", f"Metadata-Version: 2.1\nName: dgl\nVersion: {version}"
        )
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
    (tmp_path / "uv.toml").write_text(f"no-index = true\nfind-links = ['{tmp_path}']\n")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setattr(sys, "executable", str(python))
    return wheel, python


def printed(path):
    cells = nbformat.read(path, 4).cells
    return [output.text for cell in cells for output in cell.get("outputs", []) if "text" in output]


def test_only_a_wheel_with_the_locked_hash_is_installed(empty_environment, tmp_path, monkeypatch):
    wheel, python = empty_environment
    importing = [python, "-c", "import dgl"]
    with pytest.raises(FraudlabError, match=r"Hash mismatch.*fraudlab install-dgl"):
        dgl_wheel.install()
    assert subprocess.run(importing, capture_output=True).returncode == 1
    monkeypatch.setattr(dgl_wheel, "LOCK", lock := tmp_path / "dgl.lock")
    version, digest = wheel.name.split("-")[1], sha256(wheel.read_bytes()).hexdigest()
    lock.write_text(f"dgl=={version} --hash=sha256:{digest}")
    assert main(["install-dgl"]) == 0
    assert subprocess.run(importing).returncode == 0


def test_lab_tries_to_install_it_and_goes_on(empty_environment, folder, monkeypatch, capsys):
    monkeypatch.setattr(workspace, "find_spec", lambda name: None)
    assert main(["lab", "--copy-only"]) == 0
    assert "DGL could not be installed" in capsys.readouterr().out
    assert (folder / "my-lessons" / "00_welcome.ipynb").exists()


def test_marked_cells_run_or_are_skipped_and_a_strict_run_fails(tmp_path, hide_dgl):
    (source := tmp_path / "trial.py").write_text(LESSON)
    assert printed(run_lesson(source, tmp_path)) == ["5\n", "The end\n"]
    hide_dgl()
    notice, skipped, end = printed(run_lesson(source, tmp_path))
    assert "fraudlab install-dgl" in notice and "Skipped" in skipped and end == "The end\n"
    with pytest.raises(FraudlabError, match="DGL is not installed"):
        run_lesson(source, tmp_path, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("source", USERS, ids=lambda path: path.stem)
def test_lessons_reach_their_end_without_it(source, tmp_path, hide_dgl):
    hide_dgl()
    text = "".join(printed(run_lesson(source, tmp_path, {"rows": 100_000})))
    assert text.count("Skipped") == source.read_text(encoding="utf-8").count("\n# Needs DGL\n") > 0

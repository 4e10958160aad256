"""Triton's own virtual environment. It needs NumPy 1, and so a Python older than the course's."""

import hashlib
import logging
import os
import platform
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from fraudlab.errors import FraudlabError
from fraudlab.files import written_whole
from fraudlab.installer import run_uv

log = logging.getLogger(__name__)
PINS = (
    "nvidia-pytriton==0.7.0",  # for the Triton 2.51 inside it; none of its Python code runs
    "numpy==1.26.4",  # with NumPy 2 this Triton reports ready and cannot score
    "scipy==1.17.1",  # the last for NumPy 1
    "xgboost-cpu==3.5.1",
)
PYTHON = "3.12"  # the last with NumPy 1, and the first with this XGBoost
# Triton embeds Python, so it needs the interpreter as a shared library. The link has a folder to
# itself: its neighbours in a conda environment would displace the system's libraries.
LIBPYTHON = Path("embedded") / f"libpython{PYTHON}.so.1.0"
PACKAGES = Path("lib") / f"python{PYTHON}" / "site-packages"
TRITON = PACKAGES / "pytriton" / "tritonserver"
SERVER, BACKENDS = TRITON / "bin" / "tritonserver", TRITON / "backends"
SET_UP = "fraudlab serve --set-up"


def why_unsupported() -> str | None:
    """Why Triton cannot run on this system, or None if it can."""
    library, version = platform.libc_ver()
    system = f"{platform.system()} on {platform.machine()}"
    recent = library == "glibc" and tuple(map(int, version.split(".")[:2])) >= (2, 35)
    if system not in ("Linux on x86_64", "Linux on aarch64") or not recent:
        return (
            "Triton needs Linux with glibc 2.35 or later, and this is "
            f"{system}{f' with {library} {version}' if library else ''}: use Ubuntu 22.04 or "
            "later (under WSL 2 on Windows), or `fraudlab serve MODEL --export DIR` and NVIDIA's "
            "container."
        )
    return None


def why_unavailable() -> str | None:
    """Why a server cannot start now, or None if it can. Never uses the network."""
    if reason := why_unsupported():
        return reason
    if not _is_whole(environment_folder()):
        return f"Triton is not set up yet: run `{SET_UP}` once, with a network connection."
    return None


def environment_folder() -> Path:
    """Named for its pins and its Python, so that a change of either gets a new one."""
    cache = Path(os.environ.get("FRAUDLAB_CACHE") or Path.home() / ".cache" / "fraudlab")
    key = hashlib.sha256(repr((PINS, PYTHON)).encode()).hexdigest()[:12]
    return cache.absolute() / f"triton-{key}"


def set_up() -> Path:
    """Build the environment unless it is there. Safe to interrupt, and to run twice at once."""
    if reason := why_unsupported():
        raise FraudlabError(reason)
    folder = environment_folder()
    if _is_whole(folder):
        return folder
    if os.pathsep in str(folder):
        raise FraudlabError(f"Python cannot run from {folder}: set FRAUDLAB_CACHE without a ':'.")
    log.info("Setting up Triton in %s, once. It downloads up to 150 MB.", folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not _is_whole(folder):
            for abandoned in folder.parent.glob(f".{folder.name}.*"):  # by a run that was killed
                shutil.rmtree(abandoned, ignore_errors=True)
            with written_whole(folder) as draft:
                _build(draft)
    return folder


def find_libpython(python: Path) -> Path | None:
    # conda's build says that it has none, and uv's may name the folder in which it was built.
    ask = "import sys, sysconfig as c; print(sys.base_prefix); print(c.get_config_var('LIBDIR'))"
    prefix, libdir = subprocess.check_output([python, "-I", "-c", ask], text=True).splitlines()
    paths = Path(prefix, "lib", LIBPYTHON.name), Path(libdir, LIBPYTHON.name)
    return next(filter(Path.is_file, paths), None)


def _is_whole(folder: Path) -> bool:
    """The link breaks if its Python is removed."""
    return (folder / SERVER).is_file() and (folder / LIBPYTHON).is_file()


def _build(folder: Path) -> None:
    _create_with_python(folder)
    run_uv(
        ["pip", "install", "--python", folder, "--no-deps", "--only-binary", ":all:", *PINS],
        "Triton could not be set up",
        f"check the network and the free disk space, then run `{SET_UP}` again",
    )
    stub = folder / TRITON / "python_backend_stubs" / PYTHON / "triton_python_backend_stub"
    shutil.copy(stub, folder / BACKENDS / "python")


def _create_with_python(folder: Path) -> None:
    """uv takes a Python from this machine or fetches one. Ubuntu's may lack the library."""
    problem = f"Triton needs Python {PYTHON} with {LIBPYTHON.name}"
    remedy = f"check the network, or put such a Python on PATH, then run `{SET_UP}` again"
    for source in ([], ["--managed-python"]):
        create = ["venv", "--clear", "--no-project", "--python", PYTHON, *source, str(folder)]
        run_uv(create, problem, remedy, PYENV_VERSION=PYTHON)  # pyenv hides what is not chosen
        if library := find_libpython(folder / "bin" / "python"):
            (folder / LIBPYTHON).parent.mkdir()
            (folder / LIBPYTHON).symlink_to(library)
            return
    raise FraudlabError(f"{problem}: {remedy}.")

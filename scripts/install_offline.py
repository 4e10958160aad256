"""Install the course from this folder, with no network. Running it again is safe."""

from __future__ import annotations

import argparse
import os
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
WINDOWS = sys.platform == "win32"


def requirements() -> Path:
    pythons = sorted({path.parent.name for path in HERE.glob("requirements/*/*.txt")})
    if PYTHON not in pythons:
        launcher = "py -" if WINDOWS else "python"
        sys.exit(
            f"This is Python {PYTHON}, and the folder is for {' or '.join(pythons)}. "
            f"Install that, then run: {launcher}{pythons[-1]} install.py"
        )
    system = f"{platform.system().replace('Darwin', 'macOS')}-{platform.machine()}".lower()
    lists = {path.stem: path for path in (HERE / "requirements" / PYTHON).glob("*.txt")}
    if system not in lists:
        sys.exit(f"This machine is {system}, and the folder is for {', '.join(sorted(lists))}.")
    return lists[system]


def works(*command: object) -> bool:
    # As an address, since a plain path would be split at a space.
    wheels = (HERE / "wheels").as_uri()
    offline = {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": wheels,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_OFFLINE": "1",  # uv installs DGL and Triton
        "UV_FIND_LINKS": wheels,
        "FRAUDLAB_MIRROR": str(HERE / "data"),
    }
    return not subprocess.call([str(part) for part in command], env={**os.environ, **offline})


def run(*command: object) -> None:
    if not works(*command):
        sys.exit("The installation stopped at the error above. Running it again is safe.")


def is_for_another_python(environment: Path) -> bool:
    settings = environment / "pyvenv.cfg"
    return settings.exists() and f"version = {PYTHON}." not in settings.read_text(encoding="utf-8")


def set_up_triton(fraudlab: Path, home: Path) -> None:
    archive = HERE / "triton-python.tar.gz"
    if sys.platform == "linux" and archive.exists():
        shutil.unpack_archive(archive, home)
        os.environ["PATH"] = f"{home / 'triton-python' / 'bin'}{os.pathsep}{os.environ['PATH']}"
    if not works(fraudlab, "serve", "--set-up", "--if-supported"):
        print("Going on without Triton. Lesson 13 runs without it.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path.home() / "fraud-course"
    parser.add_argument("folder", nargs="?", type=Path, default=default, help=f"default: {default}")
    home, pinned = parser.parse_args().folder.absolute(), requirements()
    environment, lessons = home / "environment", home / "my-lessons"
    commands = environment / ("Scripts" if WINDOWS else "bin")
    pip = [commands / "python", "-m", "pip", "install", "--quiet", "--no-deps"]
    fraudlab = commands / "fraudlab"

    print(f"Installing in {home}. This takes a few minutes.", flush=True)
    afresh = ["--clear"] if is_for_another_python(environment) else []
    run(sys.executable, "-m", "venv", *afresh, environment)
    run(*pip, "--requirement", pinned)
    run(*pip, "--force-reinstall", *(HERE / "wheels").glob("fraudlab-*.whl"))
    for name in (HERE / "data-sets.txt").read_text().split():
        run(fraudlab, "data", "get", name)
    run(fraudlab, "install-dgl")
    set_up_triton(fraudlab, home)
    run(fraudlab, "lab", lessons, "--copy-only")
    run(fraudlab, "doctor")
    start = [str(fraudlab), "lab", str(lessons)]
    if WINDOWS:
        print(f"\nTo start the course, in Command Prompt:\n\n    {subprocess.list2cmdline(start)}")
    else:
        print(f"\nTo start the course:\n\n    {shlex.join(start)}")


if __name__ == "__main__":
    main()

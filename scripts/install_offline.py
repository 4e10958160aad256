"""Install the course from this folder, with no network. Running it again is safe."""

from __future__ import annotations

import argparse
import os
import platform
import shlex
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
WINDOWS = sys.platform == "win32"


def requirements() -> Path:
    if sys.version_info[:2] != (3, 11):
        sys.exit(
            f"This is Python {platform.python_version()}, and the course needs 3.11. Install that, "
            f"then run: {'py -3.11' if WINDOWS else 'python3.11'} install.py"
        )
    system = f"{platform.system().replace('Darwin', 'macOS')}-{platform.machine()}".lower()
    lists = {path.stem: path for path in (HERE / "requirements").glob("*.txt")}
    if system not in lists:
        sys.exit(f"This machine is {system}, and the folder is for {', '.join(sorted(lists))}.")
    return lists[system]


def run(*command: object) -> None:
    # The pip that sets up Triton reads these too. It would split a plain path at a space.
    offline = {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": (HERE / "wheels").as_uri(),
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "FRAUDLAB_MIRROR": str(HERE / "data"),
    }
    if subprocess.run([str(part) for part in command], env={**os.environ, **offline}).returncode:
        sys.exit("The installation stopped at the error above. Running it again is safe.")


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
    run(sys.executable, "-m", "venv", environment)
    run(*pip, "--requirement", pinned)
    run(*pip, "--force-reinstall", *(HERE / "wheels").glob("fraudlab-*.whl"))
    for name in (HERE / "data-sets.txt").read_text().split():
        run(fraudlab, "data", "get", name)
    run(fraudlab, "serve", "--set-up", "--if-supported")
    run(fraudlab, "lab", lessons, "--copy-only")
    run(fraudlab, "doctor")
    start = [str(fraudlab), "lab", str(lessons)]
    if WINDOWS:
        print(f"\nTo start the course, in Command Prompt:\n\n    {subprocess.list2cmdline(start)}")
    else:
        print(f"\nTo start the course:\n\n    {shlex.join(start)}")


if __name__ == "__main__":
    main()

"""Gather the course's wheels and data in one folder, for laptops with no network.

Run it in the course's environment. It can be interrupted, and goes on where it stopped.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from fraudlab.course import dgl_wheel
from fraudlab.course.lessons import LESSON_DATA
from fraudlab.datasets import public
from fraudlab.errors import FraudlabError
from fraudlab.files import written_whole
from fraudlab.serving.triton import environment as triton

ROOT = Path(__file__).resolve().parents[1]
LOCK = ROOT / "requirements.lock"
PYTHONS = ["3.14", "3.15"]


def manylinux(newest: int) -> list[str]:
    """pip takes only the tags that it is given, not those of older glibc versions."""
    return ["manylinux2014_x86_64", *(f"manylinux_2_{n}_x86_64" for n in range(5, newest + 1))]


# As install_offline.py names a machine: uv's name for the platform, and pip's tags.
SYSTEMS = {
    "linux-x86_64": ("x86_64-manylinux_2_28", manylinux(28)),
    "macos-arm64": ("aarch64-apple-darwin", ["macosx_14_0_arm64"]),
    "windows-amd64": ("x86_64-pc-windows-msvc", ["win_amd64"]),
}
README = """\
Fraud Detection with Graph Neural Networks

With Python {pythons} installed, open a terminal in this folder and run

    python3 install.py       on Linux or macOS
    py install.py            on Windows

It needs no network and 4 to 7 GB of disk, and ends by printing the command that starts the course.
This folder has the wheels for: {systems}.

The data folder holds other people's work, under their licences:

{data}
"""


def tool(name: str, *arguments: object) -> str:
    command = [sys.executable, "-m", name, *map(str, arguments)]
    environment = {**os.environ, "MACOSX_DEPLOYMENT_TARGET": "14.0"}  # the oldest that torch takes
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise FraudlabError(f"{name} stopped, and it is safe to try again:\n{done.stderr.strip()}")
    return done.stdout


def download(wheels: Path, python: str, tags: list[str], *requirements: object) -> None:
    target = ["--python-version", python, *(f"--platform={tag}" for tag in tags)]
    options = ["--no-deps", "--only-binary", ":all:", "--find-links", wheels, "--dest", wheels]
    tool("pip", "download", *target, *options, *requirements)


def resolve(python: str, platform: str, *arguments: object) -> str:
    """With uv, because pip reads a dependency's conditions as if for the machine it is on."""
    target = ["--python-version", python, "--python-platform", platform, "--only-binary", ":all:"]
    return tool("uv", "pip", "compile", *target, "--no-annotate", "--no-header", *arguments)


def gather_cpu_torch(wheels: Path, python: str, pin: Path) -> None:
    """On Linux, plain `torch` brings several gigabytes of CUDA."""
    platform, tags = SYSTEMS["linux-x86_64"]
    pin.write_text(re.findall(r"^torch==[\d.]+", LOCK.read_text(), re.MULTILINE)[0] + "+cpu")
    try:
        download(wheels, python, tags, "--requirement", pin)
    except FraudlabError:  # no mirror offers it, but uv knows where PyTorch keeps it
        options = "--no-deps", "--torch-backend=cpu", "--emit-index-annotation"
        index = re.findall(r"# from (\S+)", resolve(python, platform, pin, *options))[0]
        download(wheels, python, tags, "--index-url", index, "--requirement", pin)


def gather_wheels(system: str, python: str, out: Path) -> None:
    (platform, tags), wheels = SYSTEMS[system], out / "wheels"
    with tempfile.TemporaryDirectory() as scratch:
        wanted = ["pyproject.toml", "--constraint", LOCK.name]
        if system.startswith("linux"):
            try:
                gather_cpu_torch(wheels, python, pin := Path(scratch) / "torch.txt")
                wanted += [str(pin), "--find-links", wheels.as_uri()]
            except FraudlabError:
                print("PyTorch's CPU build could not be had. Taking the ordinary one, with CUDA.")
        with written_whole(out / "requirements" / python / f"{system}.txt") as draft:
            draft.write_text(resolve(python, platform, *wanted))
            download(wheels, python, tags, "--requirement", draft)


def gather_dgl(system: str, out: Path) -> None:
    platform, tags = SYSTEMS[system]
    pin = resolve(dgl_wheel.BUILT_FOR, platform, dgl_wheel.LOCK, "--no-deps").strip()
    download(out / "wheels", dgl_wheel.BUILT_FOR, tags, pin)


def gather_triton(out: Path) -> None:
    """With its Python, in an archive because a stick's file system may have no links."""
    download(out / "wheels", triton.PYTHON, manylinux(35), *triton.PINS)
    if (archive := out / "triton-python.tar.gz").exists():
        return
    with tempfile.TemporaryDirectory() as scratch:
        build = f"cpython-{triton.PYTHON}-linux-x86_64-gnu"
        try:
            tool("uv", "python", "install", "--no-bin", "--install-dir", scratch, build)
        except FraudlabError:
            print(f"Python {triton.PYTHON} could not be had, so Triton needs a laptop's own.")
            return
        (python,) = Path(scratch).glob(f"cpython-{triton.PYTHON}.*")
        with written_whole(archive) as draft, tarfile.open(draft, "w:gz") as packed:
            packed.add(python, "triton-python")


def gather(out: Path, systems: list[str], pythons: list[str], with_data: bool, site: Path) -> None:
    if out.exists() and any(out.iterdir()) and not (out / "requirements").is_dir():
        raise FraudlabError(f"{out} has other files in it: name a new folder.")
    for folder in ("requirements", "wheels"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    (out / "install.py").unlink(missing_ok=True)  # it comes last, so a folder with it is whole
    for system in systems:
        print(f"Gathering the wheels for {system}.", flush=True)
        gather_dgl(system, out)
        if system.startswith("linux"):
            gather_triton(out)
        for python in pythons:
            gather_wheels(system, python, out)
    for older in (out / "wheels").glob("fraudlab-*.whl"):
        older.unlink()
    tool("pip", "wheel", "--no-deps", "--wheel-dir", out / "wheels", ".")
    for name in LESSON_DATA if with_data else ():
        print(f"Gathering {name}.", flush=True)
        with written_whole(out / "data" / public.SETS[name].file) as draft:
            shutil.copyfile(public.find(name) or public.get(name), draft)
    if site.is_dir():
        with written_whole(out / "site") as draft:
            shutil.copytree(site, draft)
    sets = {n: s for n, s in public.SETS.items() if (out / "data" / s.file).is_file()}
    (out / "data-sets.txt").write_text(" ".join(sets))
    credits = "\n".join(f"- {entry.about}. Licence: {entry.licence}." for entry in sets.values())
    lists = list((out / "requirements").glob("*/*.txt"))
    text = README.format(
        pythons=" or ".join(sorted({path.parent.name for path in lists})),
        systems=", ".join(sorted({path.stem for path in lists})),
        data=credits or "(none)",
    )
    (out / "README.txt").write_text(text)
    shutil.copyfile(ROOT / "scripts" / "install_offline.py", out / "install.py")
    size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    print(f"{out} is ready ({size / 1e9:.1f} GB). Its README.txt says how to install from it.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("offline"), help="default: offline")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--pythons", nargs="+", choices=PYTHONS, default=PYTHONS)
    parser.add_argument("--no-data", action="store_true", help="leave out the public data sets")
    options = parser.parse_args()
    try:
        gather(
            options.out.absolute(),
            options.systems,
            options.pythons,
            not options.no_data,
            ROOT / "site",
        )
    except FraudlabError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

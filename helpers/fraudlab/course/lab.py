"""Starting JupyterLab."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path


def open_lab(notebook: Path, options: Sequence[str] = ()) -> int:
    """Run JupyterLab on loopback in `notebook`'s folder until it is stopped. Returns its status."""
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        f"--LabApp.default_url=/lab/tree/{notebook.name}",
        "--LabApp.news_url=None",  # the course works offline, and calls nobody
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        *(["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        *options,
    ]
    # This environment's kernel and commands come first, whether or not it was activated.
    environment = os.environ | {
        "JUPYTER_PREFER_ENV_PATH": "1",
        "PATH": _before("PATH", Path(sys.executable).parent),
        # Turns off the pop-up that offers news, for which there is no option.
        "JUPYTER_CONFIG_PATH": _before("JUPYTER_CONFIG_PATH", Path(__file__).with_name("jupyter")),
    }
    for name in ("FRAUDLAB_MIRROR", "FRAUDLAB_DATA"):  # kernels start in another folder
        if environment.get(name):
            environment[name] = str(Path(environment[name]).absolute())
    server = subprocess.Popen(command, cwd=notebook.parent, env=environment)
    while True:
        try:
            return server.wait()
        except KeyboardInterrupt:  # JupyterLab got it too, and asks whether to stop
            continue


def _before(variable: str, folder: Path) -> str:
    return os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))

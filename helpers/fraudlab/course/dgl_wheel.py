"""Installing DGL, which has no build for our Python.

Its wheel for 3.11 works all the same. The one compiled Python module in it is optional, and without
that DGL calls its C++ library through ctypes.
"""

import logging
import sys
from pathlib import Path

from fraudlab.installer import run_uv

log = logging.getLogger(__name__)
LOCK, BUILT_FOR = Path(__file__).with_name("dgl.lock"), "3.11"


def install() -> None:
    """Into this environment, checked by hash. A damaged copy is replaced."""
    log.info("Installing DGL. It downloads about 6 MB.")
    target = ["--python", sys.executable, "--python-version", BUILT_FOR]
    options = ["--reinstall", "--no-deps", "--require-hashes", "--compile-bytecode"]
    run_uv(
        ["pip", "install", *target, *options, "--requirements", LOCK],
        "DGL could not be installed",
        "check the network and that you may write to this environment, then run `fraudlab "
        "install-dgl`",
    )

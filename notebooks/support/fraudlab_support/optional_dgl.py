"""Letting a lesson go on where DGL could not be installed."""

import os
from typing import Any

from IPython.core.getipython import get_ipython

from fraudlab.course.checking import STRICT
from fraudlab.errors import FraudlabError
from fraudlab.graphs.export import import_dgl

MARK = "# Needs DGL"


def dgl_or_skip() -> Any:
    """DGL. If it is missing: None, and this kernel skips each cell that starts with `MARK`."""
    try:
        return import_dgl()
    except FraudlabError as error:
        if os.environ.get(STRICT) or not (shell := get_ipython()):
            raise
        print(f"{error} Then restart the kernel. Until then, the cells that need it are skipped.")
        shell.input_transformers_cleanup.append(_skip_if_marked)
        return None


def _skip_if_marked(lines: list[str]) -> list[str]:
    if lines and lines[0].startswith(MARK):
        return ['print("Skipped: this cell needs DGL.")\n']
    return lines

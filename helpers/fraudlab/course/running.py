"""Executing lessons through papermill."""

import logging
import os
import re
from pathlib import Path
from typing import Any
from unittest.mock import patch

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from fraudlab.course.building import METADATA, build_notebook, with_stable_ids
from fraudlab.course.checking import STRICT
from fraudlab.course.definitions import defined_names
from fraudlab.errors import FraudlabError, first_line
from fraudlab.files import written_whole


class OwnKernel(AsyncKernelManager):
    """This interpreter's kernel, even if the user has registered another one as "python3"."""

    def __init__(self, **options: Any) -> None:
        own = KernelSpecManager(kernel_dirs=[])
        super().__init__(kernel_spec_manager=own, transport_encryption="auto", **options)


def run_lesson(
    source: Path,
    out: Path,
    parameters: dict[str, Any] | None = None,
    learner: bool = False,
    strict: bool = False,
    progress: bool = False,
) -> Path:
    """Run one lesson into the folder `out`. A failed run is kept beside it as NAME.failed.ipynb.

    `strict` also checks the solutions, and the claims that the prose makes about the results. With
    the parameter `columns`, the claims and findings about the simulated bank are left out.
    """
    own_table = bool((parameters or {}).get("columns"))
    notebook = build_notebook(source, learner, claims=strict and not learner and not own_table)
    if own_table:
        notebook.cells = [c for c in notebook.cells if "bank" not in c.metadata.get("tags", [])]
    if unknown := sorted((parameters or {}).keys() - parameter_names(source)):
        known = ", ".join(sorted(parameter_names(source)))
        raise FraudlabError(f"{source.stem} has no parameter '{unknown[0]}': it has {known}.")
    target = out / f"{source.stem}.ipynb"
    failed = target.with_suffix(".failed.ipynb")
    variables = {"TQDM_DISABLE": "1", STRICT: "1" if strict and not learner else ""}
    logging.getLogger("papermill").setLevel(logging.ERROR)
    with written_whole(target) as draft:
        nbformat.write(notebook, draft)
        try:
            with patch.dict(os.environ, variables):  # for the kernel to inherit
                executed = papermill.execute_notebook(
                    draft,
                    draft,
                    parameters,
                    request_save_on_cell_execute=False,
                    progress_bar=progress
                    and {"desc": source.stem, "leave": False, "disable": False},
                    kernel_manager_class=OwnKernel,
                    # Otherwise the interrupt that ends a kernel is sometimes logged as an error.
                    extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
                )
        except (papermill.PapermillExecutionError, DeadKernelError) as error:
            draft.replace(failed)
            cause = "the kernel died, perhaps out of memory"
            if isinstance(error, papermill.PapermillExecutionError):
                cause = (
                    f"{error.ename}: {first_line(Exception(error.evalue or _failing_line(error)))}"
                )
            raise FraudlabError(f"{source.stem} failed ({cause}): see {failed}.") from None
        nbformat.write(_tidied(executed), draft)
    failed.unlink(missing_ok=True)
    return target


def parameter_names(source: Path) -> set[str]:
    cells = [c for c in build_notebook(source).cells if "parameters" in c.metadata.get("tags", [])]
    return {name for cell in cells for name in defined_names(cell.source)}


def _failing_line(error: Any) -> str:
    """A bare `assert` has no message, so quote the line that the traceback points at."""
    trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
    return next(iter(re.findall(r"-+> *\d+ (.*)", trace)), "no message")


def _tidied(notebook: NotebookNode) -> NotebookNode:
    """Without the claims, timestamps and paths, which would only be noise to a reader."""
    notebook.metadata = nbformat.from_dict(METADATA)
    notebook.cells = [c for c in notebook.cells if "claims" not in c.metadata.get("tags", [])]
    for cell in notebook.cells:
        tags = cell.metadata.get("tags")
        cell.metadata = nbformat.from_dict({"tags": tags} if tags else {})
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code, start=1):
        cell.execution_count, outputs, cell.outputs = count, cell.outputs, []
        for output in outputs:
            if "execution_count" in output:
                output.execution_count = count
            if cell.outputs and "name" in output and cell.outputs[-1].get("name") == output.name:
                cell.outputs[-1].text += output.text
            else:
                cell.outputs.append(output)
    return with_stable_ids(notebook)

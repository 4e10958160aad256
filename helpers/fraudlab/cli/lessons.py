"""run, doctor and install-dgl."""

import ast
import logging
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from fraudlab.cli import options
from fraudlab.errors import FraudlabError


@click.command
@click.argument("lessons", nargs=-1, metavar="[NN]...")
@click.option("--out", type=Path, default="runs", metavar="DIR")
@click.option(
    "-p",
    "--parameter",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="set a value of the parameters cell",
)
@click.option("--data", metavar="TABLE", help="your own table; short for -p data TABLE")
@options.columns("its mapping; with no NN, runs every lesson that can take it")
@click.option("--learner", is_flag=True, help="run the copies with exercises undone")
@click.option("--strict", is_flag=True, help="also check the claims in the prose")
def run(
    lessons: Sequence[str],
    out: Path,
    parameter: Sequence[tuple[str, str]],
    data: str | None,
    columns: Path | None,
    learner: bool,
    strict: bool,
) -> int:
    """Execute lessons through papermill: all of them, unless you name some."""
    if learner and strict:
        raise click.UsageError("Give --learner or --strict, not both.")
    from fraudlab.course.lessons import find_lessons
    from fraudlab.course.running import parameter_names, run_lesson
    from fraudlab.course.workspace import check_no_work_in

    parameters = {name: _literal(value) for name, value in parameter}
    parameters |= {name: str(path) for name, path in (("data", data), ("columns", columns)) if path}
    sources = find_lessons(lessons)
    if "columns" in parameters:
        if "data" not in parameters:
            raise click.UsageError("--columns describes a table of your own: add --data TABLE.")
        able = [source for source in find_lessons() if "columns" in parameter_names(source)]
        if unable := [source.stem for source in sources if lessons and source not in able]:
            numbers = ", ".join(source.stem.partition("_")[0] for source in able)
            raise FraudlabError(f"{unable[0]} cannot run on your table. These can: {numbers}.")
        sources = [source for source in sources if source in able]
    check_no_work_in(out, sources)
    began, failures = time.perf_counter(), 0
    for source in sources:
        started = time.perf_counter()
        try:
            run_lesson(source, out, parameters, learner, strict, sys.stderr.isatty())
        except FraudlabError as error:
            failures += 1
            print(f"fraudlab: {error}", file=sys.stderr)
        else:
            print(f"{source.stem:<32}{time.perf_counter() - started:5.0f} s", flush=True)
    elapsed = time.perf_counter() - began
    print(f"{len(sources) - failures} of {len(sources)} ran in {elapsed:.0f} s, into {out}.")
    return int(failures > 0)


@click.command
def doctor() -> int:
    """Try each part for real, and say what to do about any that fails."""
    from fraudlab.course.doctor import describe_installation, examine

    logging.getLogger("fraudlab").setLevel(logging.WARNING)  # its trial fits are no news
    healthy = True
    for works, part, finding in examine():
        print(f"{'ok' if works else 'FAILED':<8}{part:<13}{finding}", flush=True)
        healthy &= works
    verdict = "Ready" if healthy else "NOT READY: see FAILED above"
    print(f"{verdict}. {describe_installation()}")
    return int(not healthy)


@click.command
def install_dgl() -> None:
    """Add DGL, which lessons 03, 04 and 08 use and pip cannot install, to this environment."""
    from fraudlab.course import dgl_wheel

    dgl_wheel.install()
    print("DGL is installed. Restart any notebook kernel that skipped cells for lack of it.")


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except SyntaxError, ValueError:
        return text

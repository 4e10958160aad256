"""run, doctor and install-dgl."""

import ast
import logging
import sys
import time
from argparse import Namespace
from typing import Any

from fraudlab.errors import FraudlabError


def run(options: Namespace) -> int:
    """Execute lessons through papermill."""
    from fraudlab.course.lessons import find_lessons
    from fraudlab.course.running import run_lesson
    from fraudlab.course.workspace import check_no_work_in

    parameters = {name: _literal(value) for name, value in options.parameter}
    sources = find_lessons(options.lessons)
    check_no_work_in(options.out, sources)
    began, failures = time.perf_counter(), 0
    for source in sources:
        started = time.perf_counter()
        try:
            run_lesson(
                source,
                options.out,
                parameters,
                options.learner,
                options.strict,
                sys.stderr.isatty(),
            )
        except FraudlabError as error:
            failures += 1
            print(f"fraudlab: {error}", file=sys.stderr)
        else:
            print(f"{source.stem:<32}{time.perf_counter() - started:5.0f} s", flush=True)
    elapsed = time.perf_counter() - began
    print(
        f"{len(sources) - failures} of {len(sources)} ran in {elapsed:.0f} s, into {options.out}."
    )
    return int(failures > 0)


def doctor(options: Namespace) -> int:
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


def install_dgl(options: Namespace) -> None:
    """Add DGL, which lessons 03, 04 and 08 use and pip cannot install, to this environment."""
    from fraudlab.course import dgl_wheel

    dgl_wheel.install()
    print("DGL is installed. Restart any notebook kernel that skipped cells for lack of it.")


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except SyntaxError, ValueError:
        return text

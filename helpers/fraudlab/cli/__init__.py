"""The `fraudlab` command. Commands import what they need late, so that --help answers at once."""

import logging
import signal
import sys
from collections.abc import Sequence

import click

from fraudlab.cli import assess, data, expand, lessons, models, resolve, serving, week, workspace
from fraudlab.cli.options import Commands
from fraudlab.errors import FraudlabError

COMMANDS = Commands(
    help="Fraud Detection with Graph Neural Networks.",
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    commands=[
        workspace.lab,
        workspace.progress,
        workspace.update,
        workspace.catch_up,
        workspace.reset,
        lessons.run,
        lessons.doctor,
        lessons.install_dgl,
        data.data,
        models.train,
        models.score,
        week.label,
        models.undo,
        week.explain,
        week.monitor,
        assess.assess,
        serving.serve,
        resolve.resolve,
        expand.expand,
    ],
)


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    log, stages = logging.getLogger("fraudlab"), logging.StreamHandler()
    log.addHandler(stages)
    log.setLevel(logging.INFO)
    # Unwinding on a polite kill, as on Ctrl-C, removes any half-written draft.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # click's own `main` would take the EOFError of a truncated file for Ctrl-C.
        with COMMANDS.make_context("fraudlab", list(words), obj=words) as context:
            return COMMANDS.invoke(context) or 0
    except click.exceptions.Exit as done:  # after --help
        return done.exit_code
    except click.UsageError as error:
        error.show()
        return error.exit_code
    except FraudlabError as error:
        message, status = str(error), 1
    except BrokenPipeError:  # as in `fraudlab progress | head`
        return 1
    except OSError as error:
        message, status = f"{error.filename or 'A file'}: {error.strerror or error}.", 1
    except KeyboardInterrupt:
        message, status = "Interrupted, and nothing half-written was kept.", 130
    finally:
        log.removeHandler(stages)
    print(f"fraudlab: {message}", file=sys.stderr)
    return status

"""The `fraudlab` command. Handlers import what they need late, so that --help answers at once."""

import argparse
import logging
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from fraudlab.cli import assess, data, lessons, models, serving, workspace
from fraudlab.errors import FraudlabError
from fraudlab.files import MAPPINGS


def main(arguments: Sequence[str] | None = None) -> int:
    parser = build_parser()
    options, others = parser.parse_known_args(arguments)
    if others and options.handler is not workspace.lab:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    options.others = others
    log, stages = logging.getLogger("fraudlab"), logging.StreamHandler()
    log.addHandler(stages)
    log.setLevel(logging.INFO)
    # Unwinding on a polite kill, as on Ctrl-C, removes any half-written draft.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return options.handler(options) or 0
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


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fraudlab", description="Fraud Detection with Graph Neural Networks."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(group: argparse._SubParsersAction, handler: object) -> argparse.ArgumentParser:
        name = getattr(handler, "__name__", "").removesuffix("_sets").replace("_", "-")
        added = group.add_parser(name, help=handler.__doc__, description=handler.__doc__)
        added.set_defaults(handler=handler)
        return added

    folder = "default: this folder if it is a work folder, or else my-lessons"
    lab = command(commands, workspace.lab)
    lab.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    lab.epilog = "Other options, such as --port=9999 or --no-browser, go to JupyterLab."
    for whole in (lab, command(commands, workspace.progress), command(commands, workspace.update)):
        whole.add_argument("folder", nargs="?", type=Path, metavar="DIR", help=folder)
    for some in (command(commands, workspace.catch_up), command(commands, workspace.reset)):
        some.add_argument("lessons", nargs="+", metavar="NN")
        some.add_argument("--folder", type=Path, metavar="DIR", help=folder)

    run = command(commands, lessons.run)
    run.add_argument("lessons", nargs="*", metavar="NN", help="default: all")
    run.add_argument("--out", type=Path, default=Path("runs"), metavar="DIR", help="default: runs")
    run.add_argument(
        "-p",
        "--parameter",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a value of the parameters cell",
    )
    mode = run.add_mutually_exclusive_group()
    mode.add_argument("--learner", action="store_true", help="run the copies with exercises undone")
    mode.add_argument("--strict", action="store_true", help="also check the claims in the prose")

    command(commands, lessons.doctor)
    command(commands, lessons.install_dgl)

    sets = commands.add_parser("data", help="Public data sets and the simulated worlds.")
    actions = sets.add_subparsers(required=True, metavar="ACTION")
    command(actions, data.list_sets)
    command(actions, data.get).add_argument("name", metavar="NAME")
    simulate = command(actions, data.simulate)
    simulate.add_argument(
        "--world", choices=["bank", "laundering"], default="bank", help="default: bank"
    )
    simulate.add_argument(
        "--rows", type=int, metavar="N", help="default: 300000, or 60000 for laundering"
    )
    simulate.add_argument(
        "--slow-rings",
        type=float,
        default=0,
        metavar="SHARE",
        help="of the bank's fraud, from 0 (the default: all bursts) to 1",
    )
    simulate.add_argument("--seed", type=_seed, default=0, metavar="S")
    simulate.add_argument(
        "--null-world", action="store_true", help="remove every relational signal"
    )
    simulate.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help=".csv or .parquet"
    )

    train = command(commands, models.train)
    _add_table_options(train, "MODEL")
    train.add_argument(
        "--model",
        choices=["auto", "history", "aggregates", "embeddings", "temporal"],
        default="auto",
        help="auto, the default, keeps a graph model only for a clear gain on validation",
    )
    train.add_argument(
        "--legitimate-share",
        type=_share,
        metavar="SHARE",
        help="of legitimate rows, for the trees to fit (default: by the table's size)",
    )
    train.add_argument("--batch-size", type=_count, default=8192, metavar="N", help="default: 8192")
    train.add_argument(
        "--graph-memory",
        choices=["device", "pinned", "host"],
        default="device",
        help="where the graph stays while a GPU trains (default: device)",
    )
    train.add_argument("--scheduler", metavar="ADDRESS", help="fit the trees on this Dask cluster")

    score = command(commands, models.score)
    score.add_argument("model", type=Path, metavar="MODEL")
    score.add_argument("table", type=Path, metavar="TABLE")
    score.add_argument("--out", type=Path, required=True, metavar="FILE", help=".csv or .parquet")
    score.add_argument(
        "--columns",
        type=_mapping,
        metavar="FILE",
        help="a mapping, if this file is spelt differently from the training table",
    )
    score.add_argument("--update", action="store_true", help="add the rows to the model's history")
    score.add_argument(
        "--withdraw-frauds",
        action="store_true",
        help="let a 0 in the table replace a fraud in the history",
    )
    command(commands, models.undo).add_argument("model", type=Path, metavar="MODEL")

    assessing = command(commands, assess.assess)
    _add_table_options(assessing, "DIR")
    assess.add_options(assessing)
    assessing.epilog = f"With no --columns, a mapping is proposed in DIR/{assess.PROPOSAL}."

    serve = command(commands, serving.serve)
    _add_serve_options(serve)

    for continuing in (score, serve):
        continuing.add_argument(
            "--force", action="store_true", help="take a table that does not continue the history"
        )
    for computing in (train, score, assessing, serve):
        computing.add_argument("--device", default="auto", help="auto (the default), cpu or cuda")
    return parser


def _add_table_options(parser: argparse.ArgumentParser, out: str) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE")
    parser.add_argument(
        "--columns",
        type=_mapping,
        metavar="FILE",
        help="the mapping, or ibm_laundering for that layout; TabFormer needs none",
    )
    parser.add_argument("--out", type=Path, required=True, metavar=out)
    parser.add_argument("--seed", type=_seed, default=0, metavar="S")
    parser.add_argument(
        "--initial-share",
        type=float,
        default=0.25,
        metavar="SHARE",
        help="the earliest share of rows, which trains the R-GCN (default: 0.25)",
    )


def _add_serve_options(serve: argparse.ArgumentParser) -> None:
    serve.add_argument("model", nargs="?", type=Path, metavar="MODEL")
    for option, kind, default, metavar, about in (
        ("--port", int, 8000, "N", "of HTTP; gRPC and metrics take the next two; 0 picks any"),
        ("--timeout", _count, 30, "SECONDS", "for the server to become ready"),
        ("--payments", Path, None, "TABLE", "those since the model's history, for later cuts"),
        ("--columns", _mapping, None, "FILE", "their mapping, if it is not the training table's"),
        ("--complete-until", str, None, "TIME", "no payment before this time is missing"),
        ("--cuts", _count, 2, "N", "how many of the latest cuts to hold"),
    ):
        about += f" (default: {default})" if default else ""
        serve.add_argument(option, type=kind, default=default, metavar=metavar, help=about)
    instead = serve.add_mutually_exclusive_group()
    instead.add_argument(
        "--export", type=Path, metavar="DIR", help="only write a repository with the FIL backend"
    )
    instead.add_argument("--set-up", action="store_true", help="only set up Triton's environment")
    serve.add_argument(
        "--if-supported", action="store_true", help="with --set-up: succeed where Triton cannot run"
    )


def _mapping(text: str) -> Path:
    """The user's file, or failing that the package's mapping of that name."""
    shipped = {path.stem: path for path in MAPPINGS.glob("*.toml")}
    return Path(text) if Path(text).is_file() else shipped.get(text, Path(text))


def _share(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError("must be above 0 and at most 1")
    return float(text)


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 2**20:
        raise argparse.ArgumentTypeError("must be a whole number from 1 to 1048576")
    return int(text)


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError("must be a whole number from 0 to 2147483647")
    return int(text)

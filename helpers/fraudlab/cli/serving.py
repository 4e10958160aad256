"""serve."""

import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from fraudlab.cli import options
from fraudlab.errors import FraudlabError

if TYPE_CHECKING:
    from fraudlab.serving.triton.service import Service

ONLY_LIVE = "database", "slack", "promote"
ONLY_TRITON = (
    "timeout",
    "payments",
    "columns",
    "complete_until",
    "cuts",
    "export",
    "set_up",
    "force",
)


@click.command
@click.argument("model", type=Path, required=False)
@click.option(
    "--live", is_flag=True, help="take one raw payment at a time, as JSON, without Triton"
)
@options.database
@click.option(
    "--slack",
    type=options.COUNT,
    metavar="DAYS",
    help="with --live: how far a payment may be from the newest (default: 7)",
)
@click.option("--promote", is_flag=True, help="with --live: take over another model's database")
@click.option(
    "--port", default=8000, help="of HTTP; Triton's gRPC and metrics take the next two; 0 for any"
)
@click.option(
    "--timeout", type=options.COUNT, default=30, metavar="SECONDS", help="for the server to start"
)
@click.option(
    "--payments",
    type=Path,
    metavar="TABLE",
    help="those since the model's history, for later snapshots",
)
@options.columns("their mapping, if it is not the training table's")
@click.option("--complete-until", metavar="TIME", help="no payment before this time is missing")
@click.option(
    "--cuts", type=options.COUNT, default=2, metavar="N", help="how many snapshots to hold"
)
@click.option(
    "--export", type=Path, metavar="DIR", help="only write a repository with the FIL backend"
)
@click.option("--set-up", is_flag=True, help="only set up Triton's environment")
@click.option("--if-supported", is_flag=True, help="with --set-up: succeed where Triton cannot run")
@options.force
@options.device
def serve(
    model: Path | None,
    port: int,
    timeout: int,
    export: Path | None,
    set_up: bool,
    if_supported: bool,
    live: bool,
    **chosen: Any,
) -> None:
    """Serve a saved model on loopback, live or with Triton, or export it for NVIDIA's container."""
    context = click.get_current_context()
    for name in ONLY_TRITON if live else ONLY_LIVE:
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise FraudlabError(
                f"--{name.replace('_', '-')} {'does not go' if live else 'goes'} with --live."
            )
    own = {name: chosen.pop(name) for name in ONLY_LIVE}
    if export and set_up:
        raise click.UsageError("Give --export or --set-up, not both.")
    if set_up == (model is not None):
        raise FraudlabError("Give either a model folder to serve, or --set-up alone.")
    if if_supported and not set_up:
        raise FraudlabError("--if-supported goes with --set-up.")
    if model is None:
        _set_up(if_supported)
    elif live:
        _live(model, port, **own)
    elif export:
        _export(partial(_service, model, **chosen), export)
    else:
        _run(partial(_service, model, **chosen), port, timeout)


def _live(folder: Path, port: int, database: Path | None, slack: int | None, promote: bool) -> None:
    import uvicorn

    from fraudlab.pipeline import load_model
    from fraudlab.serving.live.core import CorePipeline
    from fraudlab.serving.live.scorer import LiveScorer
    from fraudlab.serving.live.stores import database_of, missed_by
    from fraudlab.serving.live.web import web_app

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise FraudlabError(f"Cannot listen on port {port} ({error}): change --port.") from None
    # asyncio leaves this unset on a socket that it is handed, and each answer would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener:
        model, database = load_model(folder, "cpu"), database or database_of(folder)
        if database.resolve().is_relative_to(folder.resolve()):
            raise FraudlabError(f"{database} is in the model's folder: change --database.")
        engine = CorePipeline(model, slack and slack * model.featurizer.schedule.day)
        print(f"Opening {database}.", flush=True)
        with LiveScorer(engine, database, missed_by(engine, database), promote=promote) as scorer:
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            config = uvicorn.Config(
                web_app(scorer), log_level="warning", ws="none", lifespan="off", proxy_headers=False
            )
            try:
                print(
                    f"Serving {address}/score and /label. See {address}/docs. Ctrl-C stops it.",
                    flush=True,
                )
                uvicorn.Server(config).run([listener])
            except KeyboardInterrupt:
                print("Stopping.", flush=True)


def _set_up(if_supported: bool) -> None:
    from fraudlab.serving.triton.environment import set_up, why_unsupported

    if if_supported and (reason := why_unsupported()):
        print(f"Going on without Triton. {reason}")
    else:
        print(f"Triton is set up in {set_up()}.")


def _export(load: Callable[[], Service], folder: Path) -> None:
    from fraudlab.serving.triton.repository import check_repository_path, write_repository

    check_repository_path(folder)
    service = load()
    write_repository(service, folder, fil=True)
    print(
        f"Wrote a model repository to {folder}, for payments {service.period}.\n"
        "Its forest uses the FIL backend of NVIDIA's container, which fraudlab's tests do not "
        "run: compare its scores with `fraudlab score` before you rely on it."
    )


def _run(load: Callable[[], Service], port: int, timeout: int) -> None:
    from fraudlab.serving.triton.environment import set_up, why_unsupported
    from fraudlab.serving.triton.ports import choose_ports

    # What can be refused at once comes before the model is read, and that before any download.
    if reason := why_unsupported():
        raise FraudlabError(reason)
    choose_ports(port)
    service = load()
    set_up()
    from fraudlab.serving.triton.server import Server

    with Server(service, port, timeout) as server:
        try:
            print(
                f"Serving the model 'fraud' for payments {service.period}.\n"
                f"  HTTP     {server.address('http')}\n"
                f"  gRPC     {server.address('grpc')}\n"
                f"  metrics  {server.address('metrics')}\n"
                "A trial prediction passed. Ctrl-C stops the server.",
                flush=True,
            )
            server.wait()
        except KeyboardInterrupt:
            print("Stopping.", flush=True)


def _service(
    folder: Path, payments: Path | None, columns: Path | None, device: str, **chosen: Any
) -> Service:
    from fraudlab.datasets import read_table
    from fraudlab.pipeline import load_model
    from fraudlab.serving.triton.service import build_service

    model = load_model(folder, device)
    if notice := model.history.mapping.review_notice:
        print(notice)
    mapping = columns or model.history.mapping
    later = read_table(payments, mapping) if payments else None
    return build_service(model, later, **chosen)

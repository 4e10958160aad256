"""serve."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fraudlab.cli import options
from fraudlab.errors import FraudlabError

if TYPE_CHECKING:
    from fraudlab.serving.triton.service import Service


@click.command
@click.argument("model", type=Path, required=False)
@click.option("--port", default=8000, help="of HTTP; gRPC and metrics take the next two; 0 for any")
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
    **chosen: Any,
) -> None:
    """Serve a saved model with Triton on loopback, or export it for NVIDIA's container."""
    if export and set_up:
        raise click.UsageError("Give --export or --set-up, not both.")
    if set_up == (model is not None):
        raise FraudlabError("Give either a model folder to serve, or --set-up alone.")
    if if_supported and not set_up:
        raise FraudlabError("--if-supported goes with --set-up.")
    if model is None:
        _set_up(if_supported)
    elif export:
        _export(partial(_service, model, **chosen), export)
    else:
        _run(partial(_service, model, **chosen), port, timeout)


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

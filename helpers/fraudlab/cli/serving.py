"""serve."""

from argparse import Namespace
from typing import TYPE_CHECKING

from fraudlab.errors import FraudlabError

if TYPE_CHECKING:
    from fraudlab.serving.triton.service import Service


def serve(options: Namespace) -> None:
    """Serve a saved model with Triton on loopback, or export it for NVIDIA's container."""
    if options.set_up == (options.model is not None):
        raise FraudlabError("Give either a model folder to serve, or --set-up alone.")
    if options.if_supported and not options.set_up:
        raise FraudlabError("--if-supported goes with --set-up.")
    if options.set_up:
        _set_up(options.if_supported)
    elif options.export:
        _export(options)
    else:
        _run(options)


def _set_up(if_supported: bool) -> None:
    from fraudlab.serving.triton.environment import set_up, why_unsupported

    if if_supported and (reason := why_unsupported()):
        print(f"Going on without Triton. {reason}")
    else:
        print(f"Triton is set up in {set_up()}.")


def _export(options: Namespace) -> None:
    from fraudlab.serving.triton.repository import check_repository_path, write_repository

    check_repository_path(options.export)
    service = _service(options)
    write_repository(service, options.export, fil=True)
    print(
        f"Wrote a model repository to {options.export}, for payments {service.period}.\n"
        "Its forest uses the FIL backend of NVIDIA's container, which fraudlab's tests do not "
        "run: compare its scores with `fraudlab score` before you rely on it."
    )


def _run(options: Namespace) -> None:
    from fraudlab.serving.triton.environment import set_up, why_unsupported
    from fraudlab.serving.triton.ports import choose_ports

    # What can be refused at once comes before the model is read, and that before any download.
    if reason := why_unsupported():
        raise FraudlabError(reason)
    choose_ports(options.port)
    service = _service(options)
    set_up()
    from fraudlab.serving.triton.server import Server

    with Server(service, options.port, options.timeout) as server:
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


def _service(options: Namespace) -> Service:
    from fraudlab.datasets import read_table
    from fraudlab.pipeline import load_model
    from fraudlab.serving.triton.service import build_service

    model = load_model(options.model, options.device)
    if notice := model.history.mapping.review_notice:
        print(notice)
    mapping = options.columns or model.history.mapping
    later = read_table(options.payments, mapping) if options.payments else None
    return build_service(model, later, options.cuts, options.complete_until, options.force)

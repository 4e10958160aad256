"""Scoring a request on a running server, through `tritonclient`."""

import re
from importlib import import_module
from typing import Any, Self

import numpy as np

from fraudlab.errors import FraudlabError, first_line
from fraudlab.serving.triton.steps import Request


class Client:
    """One connection to `address`, "host:port". Give each thread its own."""

    def __init__(self, address: str, protocol: str = "http", timeout: float = 60) -> None:
        if protocol not in ("http", "grpc"):
            raise FraudlabError(f"The protocol is 'http' or 'grpc', not '{protocol}'.")
        self.address, self.library = address, import_module(f"tritonclient.{protocol}")
        options: dict[str, Any] = {"connection_timeout": timeout, "network_timeout": timeout}
        self.per_call = {}
        if protocol == "grpc":
            # gRPC would send even loopback traffic through the proxy in `http_proxy`.
            options = {"channel_args": [("grpc.enable_http_proxy", 0)]}
            self.per_call = {"client_timeout": timeout}
        self.connection = self.library.InferenceServerClient(address, **options)

    def score(self, request: Request) -> np.ndarray:
        """The probability of fraud, one per row."""
        return self.infer(request).as_numpy("score").ravel()

    def infer(self, request: Request) -> Any:
        """tritonclient's result, which for a temporal model also holds `messages`."""
        from tritonclient.utils import InferenceServerException, np_to_triton_dtype

        try:
            inputs = [
                self.library.InferInput(
                    name, tensor.shape, np_to_triton_dtype(tensor.dtype)
                ).set_data_from_numpy(tensor)
                for name, tensor in vars(request).items()
            ]
            return self.connection.infer("fraud", inputs, **self.per_call)
        except InferenceServerException as error:
            cause = re.sub(r"^\[request id: .*?\] | NOTE: .*", "", error.message())
            raise FraudlabError(f"{cause.rstrip('.')}.") from None
        except OSError as error:
            raise FraudlabError(f"No answer from {self.address} ({first_line(error)}).") from None

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

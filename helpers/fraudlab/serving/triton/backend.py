"""The steps as models of Triton's Python backend. Only Triton can import this file."""

from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from fraudlab.errors import FraudlabError
from fraudlab.serving.triton import steps


class Model:
    """Scores the requests that Triton hands over as one batch, and answers each on its own."""

    inputs: tuple[str, ...]
    output: str

    def initialize(self, arguments: dict[str, str]) -> None:
        self.load(Path(arguments["model_repository"]) / arguments["model_version"])

    def load(self, folder: Path) -> None:
        """Read the model's files, if it has any."""

    def compute(self, *tensors: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def outputs(self, *tensors: np.ndarray) -> dict[str, np.ndarray]:
        return {self.output: self.compute(*tensors)}

    def execute(self, requests: list[Any]) -> list[Any]:
        tensors = [
            [triton.get_input_tensor_by_name(request, name).as_numpy() for request in requests]
            for name in self.inputs
        ]
        try:
            results = self.outputs(*map(np.concatenate, tensors))
        except FraudlabError as error:
            if len(requests) > 1:  # one client's mistake must not cost the others their answers
                return [self.execute([request])[0] for request in requests]
            refusal = triton.TritonError(str(error), triton.TritonError.INVALID_ARG)
            return [triton.InferenceResponse(error=refusal)]
        ends = np.cumsum([0, *map(len, tensors[0])])
        return [
            triton.InferenceResponse(
                [triton.Tensor(name, result[start:stop]) for name, result in results.items()]
            )
            for start, stop in pairwise(ends)
        ]


class Embeddings(Model):
    inputs, output = ("time", "ids"), "columns"

    def load(self, folder: Path) -> None:
        self.tables = steps.EmbeddingTables.load(folder)

    def compute(self, *tensors: np.ndarray) -> np.ndarray:
        return steps.look_up(self.tables, *tensors)


class Forest(Model):
    inputs, output = ("input__0",), "output__0"  # FIL's names, so that it can take this place

    def load(self, folder: Path) -> None:
        self.trees = steps.load_forest((folder / "xgboost.ubj").read_bytes())

    def compute(self, *tensors: np.ndarray) -> np.ndarray:
        return steps.run_forest(self.trees, *tensors)


class Fraud(Model):
    inputs: tuple[str, ...] = ("time", "ids", "features")
    output = "score"

    def load(self, folder: Path) -> None:
        has_embeddings = (folder.parents[1] / "embeddings").is_dir()
        self.embeddings = partial(call, Embeddings) if has_embeddings else None
        self.network = steps.load_network(folder) if (folder / "network.npz").is_file() else None
        if self.network:
            self.inputs = (*self.inputs, "neighbours")

    def compute(self, *tensors: np.ndarray) -> np.ndarray:
        return steps.join(steps.Request(*tensors), self.embeddings, partial(call, Forest))

    def outputs(self, *tensors: np.ndarray) -> dict[str, np.ndarray]:
        if not self.network:
            return super().outputs(*tensors)
        return steps.run_network(self.network, steps.Request(*tensors), self.compute(*tensors))


def call(model: type[Model], *tensors: np.ndarray) -> np.ndarray:
    """Ask another model of the same server, which Triton calls business logic scripting."""
    response = triton.InferenceRequest(
        model_name=model.__name__.lower(),
        inputs=list(map(triton.Tensor, model.inputs, tensors)),
        requested_output_names=[model.output],
        # FIL on a GPU would otherwise leave its answer there, out of NumPy's reach.
        preferred_memory=triton.PreferredMemory(triton.TRITONSERVER_MEMORY_CPU),
    ).exec()
    if response.has_error():
        raise FraudlabError(response.error().message())
    # The array lies in shared memory, which the response gives back when it goes.
    return triton.get_output_tensor_by_name(response, model.output).as_numpy().copy()

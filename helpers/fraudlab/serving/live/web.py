"""The live scorer over HTTP. See docs/serving.md."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import HTTPException
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.telemetry import TelemetryConfig
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, ValidationError
from pydantic_core import from_json
from starlette.types import ASGIApp, Receive, Scope, Send

from fraudlab.errors import FraudlabError
from fraudlab.plots.pages import html_page, render
from fraudlab.serving.live.events import LONGEST_CELL, Cells
from fraudlab.serving.live.journal import DatabaseFault, ReusedId, Scored, UnknownId
from fraudlab.serving.live.schema import example_payment, payment_schema
from fraudlab.serving.live.scorer import LiveScorer

LARGEST_BODY = 64 * 1024  # bytes
NO_TELEMETRY: TelemetryConfig = {"tracing": False, "metrics": False, "logs": False}
AT_ONCE = 16  # more would keep the first of them waiting for the last
TURNS = 3  # of the event loop, in which a request gets from its socket to the queue
OWN_HOSTS = "127.0.0.1", "localhost"
STATUS = {UnknownId: 404, ReusedId: 409, DatabaseFault: 503}
REFUSALS = {
    400: "The body is not JSON.",
    403: "A web page may have sent the request: it has another origin or host.",
    404: "No payment has this id.",
    409: "The id belongs to a different payment.",
    413: f"The body is over {LARGEST_BODY:,} bytes.",
    415: "The Content-Type is not application/json.",
    422: "A value is missing, cannot be read, or is a time too far from the newest payment's.",
    503: "The database cannot be written.",
}


class Answer(BaseModel):
    id: str
    score: float | None = Field(
        description="The chance of fraud. Null for an old payment of the model's own history"
    )
    stale: bool = Field(description="True if the score lacks news that waits for a rebuild")


class Label(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt `time` must not pass unseen

    id: str | StrictInt
    fraud: StrictBool | StrictInt | str = Field(description="As in a file: true or false, 1 or 0")
    time: str | float | None = Field(
        None, description="When it became known, if not after the label delay"
    )


class Recorded(BaseModel):
    id: str
    fraud: bool


class Refusal(BaseModel):
    detail: str = Field(description="The cause. Nothing was recorded")


class OwnOriginOnly:
    """Any web page can make a browser send to loopback, also by a name rebound to it."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Request(scope).headers
        host = headers.get("host", "").lower()
        allowed = (
            host.partition(":")[0] in OWN_HOSTS
            and headers.get("origin", f"http://{host}") == f"http://{host}"
            and (
                scope["method"] == "GET"
                or headers.get("sec-fetch-site", "same-origin") == "same-origin"
            )
        )
        answer = self.app if allowed else JSONResponse({"detail": REFUSALS[403]}, 403)
        await answer(scope, receive, send)


class Queue:
    """Payments that arrive together share one wait for the disk.

    They are scored on the event loop itself, in order: threads would only take turns at the lock.
    """

    def __init__(self, scorer: LiveScorer) -> None:
        self.scorer = scorer
        self.waiting: dict[asyncio.Future[Scored], Any] = {}
        self.quiet = 0  # turns of the event loop since the last payment came

    def score(self, payment: Any) -> Awaitable[Scored]:
        loop = asyncio.get_running_loop()
        if not self.waiting:
            loop.call_soon(self._gather)
        self.quiet = 0
        self.waiting[answer := loop.create_future()] = payment
        return asyncio.shield(answer)

    def _gather(self) -> None:
        """Waits for the requests that have already arrived, and for no others."""
        self.quiet += 1
        if self.quiet > TURNS or len(self.waiting) >= AT_ONCE:
            self._answer_some()
        if self.waiting:
            asyncio.get_running_loop().call_soon(self._gather)

    def _answer_some(self) -> None:
        waiting = {each: self.waiting.pop(each) for each in list(self.waiting)[:AT_ONCE]}
        try:
            answers: Sequence[Scored | Exception] = self.scorer.score_many([*waiting.values()])
        except Exception as error:
            answers = [error] * len(waiting)
        for future, answer in zip(waiting, answers, strict=True):
            if isinstance(answer, Exception):
                future.set_exception(answer)
            else:
                future.set_result(answer)


def web_app(scorer: LiveScorer) -> FastAPI:
    mapping, example = scorer.engine.mapping, example_payment(scorer.engine)
    # FastAPI's own pages would run scripts from a public server, beside the payments.
    app = FastAPI(
        title="fraudlab",
        version=version("fraudlab"),
        docs_url=None,
        redoc_url=None,
        telemetry=NO_TELEMETRY,
    )
    app.add_middleware(OwnOriginOnly)
    queue = Queue(scorer)

    def post[Handler: Callable[..., Awaitable[Any]]](
        path: str, schema: dict[str, Any], example: dict[str, Any], answer: type, not_given: int
    ) -> Callable[[Handler], Handler]:
        content = {"application/json": {"schema": schema, "example": example}}
        return app.post(
            path,
            response_model=answer,
            responses={
                status: {"model": Refusal, "description": meaning}
                for status, meaning in REFUSALS.items()
                if status != not_given
            },
            openapi_extra={"requestBody": {"required": True, "content": content}},
        )

    @post("/score", payment_schema(mapping), example, Answer, not_given=404)
    async def score(request: Request) -> JSONResponse:
        """Score one raw payment, and store it. A repeated id gets the same answer again."""
        payment = await _json_of(request)
        scored = await queue.score(payment)
        answer = {
            "id": Cells(payment).id(mapping.id or "id"),
            "score": scored.score,
            "stale": scored.stale,
        }
        return JSONResponse(answer, headers={"Fraudlab-Repeat": json.dumps(scored.repeat)})

    @post(
        "/label", Label.model_json_schema(), {"id": "new-1", "fraud": True}, Recorded, not_given=409
    )
    async def label(request: Request) -> Recorded:
        """Record or correct a stored payment's label."""
        try:
            sent = Label.model_validate(await _json_of(request))
        except ValidationError as error:
            problem = error.errors()[0]
            where = next(iter(problem["loc"]), "the body")
            raise FraudlabError(
                f"In the label, {where!r:.60} is wrong: {problem['msg']}."
            ) from None
        cells = Cells(vars(sent))
        if (fraud := cells.label("fraud")) is None:
            raise FraudlabError("The label's 'fraud' is empty: give true or false.")
        await run_in_threadpool(scorer.label, sent.id, fraud, sent.time)  # it may await a rebuild
        return Recorded(id=cells.id("id"), fraud=bool(fraud))

    @app.get("/", include_in_schema=False)
    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> HTMLResponse:
        body = render(
            Path(__file__).with_name("docs.html"),
            api=app.openapi(),
            address=request.base_url,
            longest=LONGEST_CELL,
        )
        return HTMLResponse(html_page("fraudlab's live scorer", body))

    @app.exception_handler(FraudlabError)
    async def refuse(_: Request, error: FraudlabError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, STATUS.get(type(error), 422))

    return app


async def _json_of(request: Request) -> Any:
    # A page may send other types to any origin without asking first.
    if (
        request.headers.get("content-type", "").partition(";")[0].strip().lower()
        != "application/json"
    ):
        raise HTTPException(415, REFUSALS[415])
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > LARGEST_BODY:
            raise HTTPException(413, REFUSALS[413])
    try:
        return from_json(body, allow_inf_nan=False, cache_strings=False)
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON: {error}.") from None

"""The routes. The event loop reads and writes, and one thread does the model's work."""

import asyncio
import collections
import contextlib
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from stream_topcat.errors import Refused
from stream_topcat.frames.values import BadOffer
from stream_topcat.server import messages, metrics, openapi
from stream_topcat.server.access import Access
from stream_topcat.server.messages import MAX_BYTES, Fault, TooLarge
from stream_topcat.server.models import Busy, ModelSource

_DRAIN_SECONDS = 5
_BODY_SECONDS = 30

type Work = Callable[[ModelSource, bytearray, Request], Any]


def create_app(source: ModelSource, access: Access) -> Starlette:
    worker, document = ThreadPoolExecutor(1), openapi.document(access.has_token)
    metrics.READY.set_function(lambda: not source.why_unready())
    metrics.MODEL_VERSION.set_function(lambda: source.version)
    metrics.STALE.set_function(lambda: not source.following)
    metrics.LABEL_LAG.set_function(lambda: source.lag)

    def post(path: str, work: Work) -> Route:
        seconds = metrics.SECONDS.labels(path)

        async def endpoint(request: Request) -> Response:
            started = time.perf_counter()
            response = await respond(request, work)
            metrics.REQUESTS.labels(path, response.status_code).inc()
            seconds.observe(time.perf_counter() - started)
            return response

        return Route(path, endpoint, methods=["POST"])

    async def respond(request: Request, work: Work) -> Response:
        try:
            access.check(request.headers)
            body = await _body(request)
        except (HTTPException, TooLarge) as error:
            return _fault(error, _Draining)
        try:
            return _json(
                await asyncio.get_running_loop().run_in_executor(worker, work, source, body, request)
            )
        except (Refused, Busy) as error:
            return _fault(error)

    routes = [
        post("/predict", _predict),
        post("/explain", _explain),
        Route("/openapi.json", lambda _: _json(document)),
        Route("/healthz", lambda _: _checked(source.why_dead())),
        Route("/readyz", lambda _: _checked(source.why_unready())),
        Route(
            "/metrics", lambda _: Response(generate_latest(metrics.REGISTRY), media_type=CONTENT_TYPE_LATEST)
        ),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _no_route})


def _predict(source: ModelSource, body: bytearray, _: Request) -> Any:
    offers = messages.read_offers(body, messages.MAX_OFFERS)
    with source.held() as model:
        answers = model.predict(offers)
    for status, count in collections.Counter(answer.status for answer in answers).items():
        metrics.ANSWERS.labels(status).inc(count)
    return list(map(messages.answer_of, answers))


def _explain(source: ModelSource, body: bytearray, request: Request) -> Any:
    offers, category = (
        messages.read_offers(body, messages.MAX_EXPLAINED),
        request.query_params.get("category"),
    )
    with source.held() as model:
        return [messages.explanation_of(model.explain(offer, category)) for offer in offers]


async def _body(request: Request) -> bytearray:
    body, too_large = bytearray(), f"a request is limited to {MAX_BYTES:,} bytes; send fewer offers"
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise TooLarge(too_large)
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BYTES:
                    raise TooLarge(too_large)
    except TimeoutError, ClientDisconnect:
        raise HTTPException(408, f"the body did not come within {_BODY_SECONDS} s") from None
    return body


class _Draining(Response):
    """Answers at once, then discards the request's body. A client that still sends would miss the answer."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                while (await receive()).get("more_body"):
                    pass
        await send({"type": "http.response.body"})


def _json(
    value: Any, status: int = 200, headers: Mapping[str, str] | None = None, kind: type[Response] = Response
) -> Response:
    return kind(msgspec.json.encode(value), status, headers, "application/json")


def _fault(error: Exception, kind: type[Response] = Response) -> Response:
    match error:
        case HTTPException():
            closing = {"Connection": "close"} if kind is _Draining else {}
            return _json(Fault(error.detail), error.status_code, {**(error.headers or {}), **closing}, kind)
        case BadOffer():
            return _json(Fault(str(error), error.index, error.field), 400)
        case Busy():
            return _json(Fault(str(error)), 503, {"Retry-After": "5"})
        case TooLarge():
            return _json(Fault(str(error)), 413, {"Connection": "close"}, kind)
    return _json(Fault(str(error)), 400)


def _no_route(_: Request, error: Any) -> Response:
    return _json(Fault(f"{error.detail}: /openapi.json lists the routes"), error.status_code, error.headers)


def _checked(fault: str) -> Response:
    return PlainTextResponse(f"{fault or 'ok'}\n", 503 if fault else 200)

"""The methods of affect.v1.Affect."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import grpc

import sdk
from affect_runtime.errors import RemoteError, UsageError
from affect_service.auth import Tokens
from affect_service.dispatcher import Dispatcher, News
from affect_service.failures import as_status, log
from affect_service.limits import Limits
from affect_service.listen import listen
from affect_service.metrics import CALLS
from affect_service.peer import Peer
from affect_service.reasoners import Reasoner
from affect_service.requests import read_case
from affect_service.slots import Slots
from sdk.case import MAX_TEXT_CHARS
from sdk.stubs import affect_pb2 as pb
from sdk.wire import reply_message

NAME = pb.DESCRIPTOR.services_by_name["Affect"].full_name


class Service:
    def __init__(self, model: sdk.Model, reasoner: Reasoner, limits: Limits, tokens: Tokens | None) -> None:
        self.limits, self.tokens = limits, tokens
        self.draining = asyncio.Event()
        self._model, self._dispatcher = model, Dispatcher(reasoner, limits)
        self._streams = Slots("streams", limits.max_streams)
        self._info = pb.Info(
            version=version("affect-sdk"),
            labels=model.labels,
            model=f"{model.path.resolve().name} on {model.device} ({model.manifest.precision})",
            reasoner=reasoner.name,
            reasoner_labels=reasoner.labels,
            limits=pb.Limits(**vars(limits), max_frames=limits.max_frames, max_text_chars=MAX_TEXT_CHARS),
        )

    def handler(self) -> grpc.GenericRpcHandler:
        """Each method is served as a stream both ways, which is the same on the wire.

        gRPC would otherwise wait for a whole request, however large or slow, before the call could be refused.
        """
        methods = {
            "GetInfo": (self._get_info, pb.GetInfoRequest),
            "Reinterpret": (self._reinterpret, pb.ReinterpretRequest),
            "Listen": (self._listen, pb.ListenRequest),
        }
        handlers: dict[str, Any] = {
            name: grpc.stream_stream_rpc_method_handler(self._serving(name, *method))
            for name, method in methods.items()
        }
        return grpc.method_handlers_generic_handler(NAME, handlers)

    def _serving(self, name: str, method: Callable[[Peer], Awaitable[None]], request_type: Any) -> Any:
        async def serve(_requests: Any, context: Any) -> None:
            started, code = time.monotonic(), "cancelled"
            client = self.tokens.client(context.invocation_metadata()) if self.tokens else "-"
            try:
                await method(Peer(context, request_type, self.limits.idle_s))
                code = "ok"
            except Exception as error:
                status = as_status(error)
                code = status.code
                context.set_code(grpc.StatusCode[code.upper()])
                context.set_details(status.detail)
            finally:
                CALLS.labels(name, code).inc()
                log.info("%s %s %s %.2f s", client, name, code, time.monotonic() - started)

        return serve

    async def _get_info(self, peer: Peer) -> None:
        await peer.read()
        await peer.write(self._info)

    async def _listen(self, peer: Peer) -> None:
        self._streams.take()
        try:
            await listen(peer, self._model, self._dispatcher, self.limits, self.draining)
        finally:
            self._streams.give_back()

    async def _reinterpret(self, peer: Peer) -> None:
        dispatcher, loop = self._dispatcher, asyncio.get_running_loop()
        inbox: asyncio.Queue[News] = asyncio.Queue()

        def tell(news: News) -> None:
            with suppress(RuntimeError):  # the server has stopped
                loop.call_soon_threadsafe(inbox.put_nowait, news)

        dispatcher.slots.take()
        try:
            if (request := await peer.read()) is None:
                raise UsageError("The call held no request.")
        except BaseException:
            dispatcher.slots.give_back()
            raise
        deadline = dispatcher.start(lambda: read_case(request, self.limits), peer.deadline_s, tell)
        try:
            while news := await asyncio.wait_for(inbox.get(), deadline.left_s):
                if isinstance(news, RemoteError):
                    raise news
                await peer.write(reply_message(news, request.labels))
        except asyncio.TimeoutError:
            raise deadline.missed() from None
        finally:
            deadline.cancel()

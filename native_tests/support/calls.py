"""Calls made with the bare stubs, as a client in another language would."""

from contextlib import contextmanager

import grpc

from sdk.stubs import affect_pb2 as pb
from sdk.stubs.affect_pb2_grpc import AffectStub
from sdk.wire import read_event
from support.audio import RATE, int16

PCM = pb.ListenConfig(encoding=pb.ENCODING_PCM_S16LE, sample_rate=RATE)


@contextmanager
def stub(server, options=()):
    with grpc.insecure_channel(server.address, [("grpc.use_local_subchannel_pool", 1), *options]) as channel:
        yield AffectStub(channel)


def audio(samples):
    return pb.ListenRequest(audio=int16(samples).tobytes())


def listen(server, config, *requests):
    """The events of one whole call. A request may be given as its fields."""
    requests = [pb.ListenRequest(**one) if isinstance(one, dict) else one for one in ({"config": config}, *requests)]
    with stub(server) as affect:
        ready, *responses = affect.Listen(iter(requests))
    return [read_event(response, ready.ready.labels) for response in responses]

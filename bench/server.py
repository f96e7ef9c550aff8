"""A scripted model behind the Messages API, on loopback, at a simulated speed."""

import json
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from meter import MODEL, Json, Meter, Usage, readable, token_count


@dataclass(frozen=True)
class Speed:
    first_token_seconds: float
    tokens_per_second: float


SIMULATED = Speed(0.25, 400)
INSTANT = Speed(0, math.inf)


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: list[tuple[str, Json]] = field(default_factory=list)
    thinking_tokens: int = 0

    def blocks(self) -> list[Json]:
        text: list[Json] = [{"type": "text", "text": self.text}] if self.text else []
        return text + [
            {
                "type": "tool_use",
                "id": f"toolu_{uuid.uuid4().hex[:24]}",
                "name": name,
                "input": data,
            }
            for name, data in self.calls
        ]


Script = Callable[[Json], Reply]


@dataclass
class Exchange:
    request: Json
    usage: Usage
    arrival: float
    end: float = math.nan
    """When the last byte of the response was about to be written."""


@contextmanager
def serve(script: Script, speed: Speed) -> Iterator["Model"]:
    with Model(script, speed) as model:
        threading.Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()


class Model(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, script: Script, speed: Speed) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = script
        self.speed = speed
        self.meter = Meter()
        self.exchanges: list[Exchange] = []


class Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Model

    def do_POST(self) -> None:
        arrival = time.monotonic()
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self.path.partition("?")[0].endswith("/v1/messages") or request["model"] != MODEL:
            self.send_error(404, f"only messages to {MODEL} are simulated")
            return

        # A request for no tokens only warms the cache.
        reply = self.server.script(request) if request["max_tokens"] else Reply()
        blocks = reply.blocks()
        output = token_count(readable(blocks)) + reply.thinking_tokens
        first_token = arrival + self.server.speed.first_token_seconds
        last_token = first_token + output / self.server.speed.tokens_per_second
        usage = self.server.meter.bill(request, output, arrival, first_token)
        exchange = Exchange(request, usage, arrival)
        self.server.exchanges.append(exchange)

        stop_reason = "tool_use" if reply.calls else "end_turn" if blocks else "max_tokens"
        message = {
            "id": f"msg_{uuid.uuid4().hex[:24]}",
            "type": "message",
            "role": "assistant",
            "model": MODEL,
            "content": blocks,
            "stop_reason": stop_reason,
            "stop_sequence": None,
            "usage": usage.on_the_wire(),
        }
        if request.get("stream"):
            kind = "text/event-stream"
            opening, *others = (encode(event) for event in events(message))
            rest = b"".join(others)
        else:
            kind, opening, rest = "application/json", b"", json.dumps(message).encode()

        sleep_until(first_token)
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(opening) + len(rest)))
        self.end_headers()
        self.wfile.write(opening)
        sleep_until(last_token)
        exchange.end = time.monotonic()
        self.wfile.write(rest)

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the access log out of the results."""


def events(message: Json) -> Iterator[Json]:
    usage = message["usage"]
    unfinished = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | unfinished}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty = block | {"text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": usage["output_tokens"]},
    }
    yield {"type": "message_stop"}


def encode(event: Json) -> bytes:
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))

"""GitHub's list of recent pull requests, on loopback, with a review's summary on each."""

import base64
import json
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from random import Random

from meter import Json

PAGE = 40
FINDINGS_A_PULL_REQUEST = 6


@contextmanager
def serve_pulls(count: int) -> Iterator[str]:
    """Yields the address of the API."""

    class Pages(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            query = json.loads(self.rfile.read(int(self.headers["content-length"])))
            start = int(query["variables"]["after"] or 0)
            end = min(start + PAGE, count)
            page = {
                "pageInfo": {"hasNextPage": end < count, "endCursor": str(end)},
                "nodes": [pull_request(number + 1) for number in range(start, end)],
            }
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"data": {"repository": {"pullRequests": page}}}).encode())

        def log_message(self, format: str, *args: object) -> None:
            """Keeps the access log out of the results."""

    with HTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def pull_request(number: int) -> Json:
    random, now = Random(number), datetime.now(UTC).isoformat()
    state = {
        "version": 2,
        "last": {"head": "a" * 40, "status": "complete"},
        "findings": [stored_finding(random) for _ in range(FINDINGS_A_PULL_REQUEST)],
    }
    payload = base64.b64encode(zlib.compress(json.dumps(state).encode())).decode().rstrip("=")
    summary = {
        "fullDatabaseId": str(number),
        "author": {"__typename": "Bot", "login": "github-actions"},
        "body": f"A review.\n\n<!-- agent-review:v1 summary review {payload} -->",
    }
    dates = {"createdAt": now, "updatedAt": now}
    return {"number": number, "state": "MERGED", "comments": {"nodes": [summary]}} | dates


def stored_finding(random: Random) -> Json:
    def words(count: int) -> str:
        """As in a language, a few words are common and most are rare."""
        return " ".join(f"word{int(20_000 ** random.random())}" for _ in range(count))

    return {
        "id": random.randbytes(4).hex(),
        "state": random.choice(["open", "fixed", "declined"]),
        "reason": f"maintainer: {words(8)}",
        "path": f"service{random.randrange(200)}/main.py",
        "line": 1,
        "end_line": 1,
        "title": words(6),
        "body": words(40),
        "verified": True,
        "source": "model",
    }

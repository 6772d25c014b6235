"""A proxy in front of a test's own server that loses or replaces answers, as told."""

import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import httpx

# The request takes effect, and its answer is lost.
DROP = "drop"
# No answer comes until the proxy closes.
HANG = "hang"


class Seen(NamedTuple):
    method: str
    path: str
    headers: httpx.Headers
    body: bytes
    status: int | None


class Proxy:
    """Each of `faults` meets one request: DROP, HANG, (status, headers), None, or a call first."""

    def __init__(self, target, tls=None, prefix=""):
        self.prefix = prefix
        self.faults, self.seen, self.closing = deque(), [], threading.Event()
        self.upstream = httpx.Client(base_url=target, timeout=180, trust_env=False)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        self.upstream.close()


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server.proxy
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = httpx.Headers(self.headers.items())
        fault = proxy.faults.popleft() if proxy.faults else None
        if callable(fault):
            fault = fault()
        if fault in (None, DROP):
            path = (
                self.path.removeprefix(proxy.prefix)
                if self.path.startswith(proxy.prefix)
                else "/lost"
            )
            answer = proxy.upstream.request(self.command, path, headers=headers, content=body)
        elif fault != HANG:
            # Like many an error page, it echoes the request.
            answer = httpx.Response(fault[0], headers=fault[1], text=str(self.headers))
        status = None if fault == HANG else answer.status_code
        proxy.seen.append(Seen(self.command, self.path, headers, body, status))
        if fault == HANG:
            proxy.closing.wait()
        elif fault != DROP:
            self.send_response(status)
            for name in ("content-type", "etag", "location", "retry-after", "set-cookie"):
                for value in answer.headers.get_list(name):
                    self.send_header(name, value)
            self.send_header("content-length", str(len(answer.content)))
            self.end_headers()
            self.wfile.write(answer.content)

    do_GET = do_POST = do_PATCH = relay

    def log_message(self, *_):
        pass

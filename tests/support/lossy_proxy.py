"""A proxy before a test's PostgreSQL that lets clients log in, and may then lose their queries."""

import socket
import threading
from contextlib import contextmanager, suppress


@contextmanager
def losing_queries(url, port):
    """The URL through it, and a switch. A connection that has lost a query stays open and mute."""
    losing = threading.Event()

    def forward(source, target, of_client):
        lost = False
        with source, suppress(OSError):
            while data := source.recv(65536):
                lost = lost or (of_client and losing.is_set() and data[:1] in b"QP")
                if not lost:
                    target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def serve(listener):
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                database = socket.create_connection(("127.0.0.1", port))
                for way in ((client, database, True), (database, client, False)):
                    threading.Thread(target=forward, args=way, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        try:
            yield url.replace(f":{port}/", f":{listener.getsockname()[1]}/"), losing
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)

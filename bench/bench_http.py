"""How near CallHttp comes to the rate that its concurrency and a service's delay allow."""

import selectors
import socket
import threading
import time
from collections import deque

from harness import Bench, json_rows, judge, show

CONCURRENCY = 64
DELAY_SECONDS = 0.020
MOST_ROWS = 20_000
TARGET_PERCENT = 80


class SlowService:
    """Answers `GET /users/N` with `{"user": N}` after the delay. One thread takes little of the cores."""

    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=2 * CONCURRENCY)
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.most_at_once = 0
        self.is_stopped = False
        # Unlike epoll, `select` does not round a wait up to a millisecond.
        self.selector = selectors.SelectSelector()
        self.selector.register(self.listener, selectors.EVENT_READ)
        self.waiting: deque[tuple[float, socket.socket, bytes]] = deque()

    def serve(self) -> None:
        while not self.is_stopped:
            wait = self.waiting[0][0] - time.monotonic() if self.waiting else DELAY_SECONDS
            for key, _ in self.selector.select(wait):
                if key.data is None:
                    connection = self.listener.accept()[0]
                    self.selector.register(connection, selectors.EVENT_READ, (connection, bytearray()))
                else:
                    self.receive(*key.data)
            while self.waiting and self.waiting[0][0] <= time.monotonic():
                _, connection, body = self.waiting.popleft()
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        self.listener.close()

    def receive(self, connection: socket.socket, request: bytearray) -> None:
        more = connection.recv(4096)
        request += more
        if not more:
            self.selector.unregister(connection)
            connection.close()
        elif request.endswith(b"\r\n\r\n"):
            user = request.split(b" ", 2)[1].removeprefix(b"/users/")
            self.waiting.append((time.monotonic() + DELAY_SECONDS, connection, b'{"user": %s}' % user))
            self.most_at_once = max(self.most_at_once, len(self.waiting))
            request.clear()


def run(bench: Bench) -> bool:
    rows = min(bench.rows, MOST_ROWS)
    users = bench.scratch / "users.csv"
    users.write_text("user\n" + "".join(f"{user}\n" for user in range(rows)))
    service = SlowService()
    job = bench.cofferdam("CallHttp", "http.yaml", input=users, service=service.url, concurrency=CONCURRENCY)
    threading.Thread(target=service.serve, daemon=True).start()
    try:
        bench.race(job)
    finally:
        service.is_stopped = True
    answered = sorted(row["user"] for row in json_rows(job.out, "profiles") if row["profile"]["user"] == row["user"])
    job.expect("whether each row has its own reply", answered == list(range(rows)), True)
    job.expect("whether it kept to its concurrency", service.most_at_once <= CONCURRENCY, True)

    possible = CONCURRENCY / DELAY_SECONDS
    show("calls a second", f"{rows / job.median:,.0f} of a possible {possible:,.0f}")
    return judge("share of the possible rate", 100 * rows / job.median / possible, TARGET_PERCENT, "%", is_floor=True)

"""The Spring Boot service of bench/service, and a steady load on it."""

import re
import selectors
import socket
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import maven
from bench.lab import Jvm, Lab, check, run

FOLDER = Path(__file__).parent / "service"
CONNECTIONS = 16
SHELVES = 50
END_OF_PAGE = b"\r\n0\r\n\r\n"


class Market:
    def __init__(self, jvm: Jvm, connections: list[socket.socket]) -> None:
        self.jvm = jvm
        self._idle = deque(connections)
        self._answers = selectors.SelectSelector()  # the others round a timeout up to a millisecond
        self._asked = 0

    def _ask(self, faults: str, due: float) -> None:
        connection = self._idle.popleft()
        self._asked += 1
        connection.sendall(
            f"GET /shelf/{self._asked % SHELVES}?faults={faults} HTTP/1.1\r\nHost: market\r\n\r\n".encode()
        )
        self._answers.register(connection, selectors.EVENT_READ, (due, connection, bytearray()))

    def _receive(self, timeout: float, latencies: list[float]) -> None:
        for key, _ in self._answers.select(timeout):
            due, connection, page = key.data
            more = connection.recv(1 << 16)
            check(more, f"the service hung up: see {self.jvm.log}")
            page += more
            if page.endswith(END_OF_PAGE):
                latencies.append(time.monotonic() - due)
                check(
                    page.startswith(b"HTTP/1.1 200") and b"Mug no." in page,
                    f"a page is wrong: see {self.jvm.log}",
                )
                self._answers.unregister(connection)
                self._idle.append(connection)

    def load(self, seconds: float, rate: float | None, faults: str = "") -> list[float]:
        """Gives each request's latency, from when it was due. With no rate, every connection is kept busy."""
        latencies: list[float] = []
        due = time.monotonic()
        end = due + seconds
        while (now := time.monotonic()) < end or self._answers.get_map():
            due = due if rate else now
            asks = bool(self._idle) and now < end
            if asks and due <= now:
                self._ask(faults, due)
                due += 1 / rate if rate else 0
            else:
                self._receive(due - now if asks else 1, latencies)
        return latencies


@contextmanager
def started(lab: Lab, name: str, *options: str) -> Iterator[Market]:
    libraries = maven.libraries_of(maven.SERVICE)
    classes = lab.work / "market"
    if not classes.exists():
        run(
            *lab.jdk.javac(17),
            "-Xlint:-path,-processing",
            "-cp",
            libraries,
            "-d",
            classes,
            *sorted(FOLDER.glob("market/*.java")),
        )
    words = [
        "-Xms1g",
        "-Xmx1g",
        "-XX:+AlwaysPreTouch",
        *options,
        "-cp",
        f"{classes}:{FOLDER}:{libraries}",
        "market.Market",
    ]
    with lab.jvm(name, *words) as jvm, ExitStack() as stack:
        address = "127.0.0.1", int(re.sub(r"\D", "", jvm.expect(r"^ready \d+\n")[0]))
        yield Market(
            jvm, [stack.enter_context(socket.create_connection(address)) for _ in range(CONNECTIONS)]
        )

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
        self.idle = deque(connections)
        self.asked = 0

    def ask(self, faults: str) -> socket.socket:
        connection = self.idle.popleft()
        self.asked += 1
        request = f"GET /shelf/{self.asked % SHELVES}?faults={faults} HTTP/1.1\r\nHost: market\r\n\r\n"
        connection.sendall(request.encode())
        return connection

    def receive(self, connection: socket.socket, page: bytearray) -> bool:
        """Whether the page is whole."""
        more = connection.recv(1 << 16)
        check(more, f"the service hung up: see {self.jvm.log}")
        page += more
        if not page.endswith(END_OF_PAGE):
            return False
        check(page.startswith(b"HTTP/1.1 200") and b"Mug no." in page, f"a page is wrong: see {self.jvm.log}")
        self.idle.append(connection)
        return True


def load(markets: list[Market], seconds: float, rate: float | None, faults: str = "") -> list[list[float]]:
    """Asks them in turn. Gives each one's latencies, from when a request was due.

    With no rate, the connections are kept busy.
    """
    latencies: list[list[float]] = [[] for _ in markets]
    answers = selectors.SelectSelector()  # the others round a timeout up to a millisecond
    turn, due = 0, time.monotonic()
    end = due + seconds
    while (now := time.monotonic()) < end or answers.get_map():
        due = due if rate else now
        asks = bool(markets[turn].idle) and now < end
        if asks and due <= now:
            connection = markets[turn].ask(faults)
            answers.register(connection, selectors.EVENT_READ, (turn, due, connection, bytearray()))
            turn = (turn + 1) % len(markets)
            due += 1 / rate / len(markets) if rate else 0
            continue
        for key, _ in answers.select(due - now if asks else 1):
            whose, asked, connection, page = key.data
            if markets[whose].receive(connection, page):
                latencies[whose].append(time.monotonic() - asked)
                answers.unregister(connection)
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

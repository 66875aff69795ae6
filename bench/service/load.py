"""Asks the service on this machine for pages, and prints how many came in a second."""

import argparse
import http.client
import time
from concurrent.futures import ThreadPoolExecutor

SHELVES = 50


def drive(port: int, faults: str, clients: int, seconds: float, pages: int) -> int:
    """Each client asks for one page after another, until it has had both its time and its pages."""
    end = time.monotonic() + seconds

    def client(number: int) -> int:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        count = 0
        while count < pages or time.monotonic() < end:
            connection.request("GET", f"/shelf/{(number + count) % SHELVES}?faults={faults}")
            response = connection.getresponse()
            if b"Mug no." not in response.read():
                raise SystemExit(
                    f"the service answered {response.status} with no products; see its market.log"
                )
            count += 1
        connection.close()
        return count

    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(client, range(clients)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("--faults", default="", help="as flush,logging")
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=0)
    parser.add_argument("--pages", type=int, default=1, help="for each client, at least")
    start = time.monotonic()
    count = drive(**vars(parser.parse_args()))
    print(f"{count / (time.monotonic() - start):.0f} pages/s")


if __name__ == "__main__":
    main()

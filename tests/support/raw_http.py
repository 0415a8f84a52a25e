"""Sends a request piece by piece, to see what a server answers before it has the whole body."""

import http.client
import socket
from contextlib import contextmanager
from urllib.parse import urlsplit


@contextmanager
def begun_post(site, path, headers):
    """Sends only the head of a POST, and gives the socket."""
    address = urlsplit(site.url)
    lines = [f"POST {path} HTTP/1.1", f"Host: {address.netloc}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        yield connection


def answer_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response

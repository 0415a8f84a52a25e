"""Hands connections to the web process, which listens at no address and so is reached only by the front."""

import socket

# This holds the head of a request, which Twisted limits to 16 kB.
MAX_MESSAGE_BYTES = 2**15
PEER_HEADER = "X-Evalplatform-Peer"
"""The front names the client's address in this header, and drops any that the client sent."""
SIZE_HEADER = "X-Evalplatform-Size"
"""In the same way, it gives the size of the body once unpacked."""


class Handover:
    """The supervisor makes this before it forks. What is handed over during a restart waits in it."""

    def __init__(self) -> None:
        self._sender, self._receiver = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**18)
        self._receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**18)
        self._sender.setblocking(False)
        self._receiver.setblocking(False)

    def give(self, descriptor: int, already_read: bytes = b"") -> None:
        """Sends a copy of a connection, with what was read from it. It raises `BlockingIOError` if full."""
        # A datagram cannot be empty on every system, so each starts with a byte that means nothing.
        message = b"." + already_read
        if len(message) > MAX_MESSAGE_BYTES:
            raise OSError("The head of the request is too long.")
        socket.send_fds(self._sender, [message], [descriptor])

    def connect(self) -> socket.socket:
        """Returns a new connection to the web process, which does not block."""
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                self.give(theirs.fileno())
            except OSError:
                ours.close()
                raise
        ours.setblocking(False)
        return ours

    def take(self) -> tuple[socket.socket, bytes]:
        """The web process calls this when `fileno` is readable."""
        message, descriptors, _flags, _address = socket.recv_fds(self._receiver, MAX_MESSAGE_BYTES, 1)
        if not descriptors:
            raise OSError("A connection was lost, because the process has too many open files.")
        connection = socket.socket(fileno=descriptors[0])
        connection.setblocking(False)
        return connection, message[1:]

    def fileno(self) -> int:
        return self._receiver.fileno()

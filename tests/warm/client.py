"""`client.py SOCKET CODE` has the server run CODE in its place. It imports only what costs nothing."""

import _socket
import marshal
import posix
import sys


def call(address, code, argv, cwd, env, streams):
    """The exit status, or minus the signal that ended the process."""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    try:
        connection.settimeout(300)
        connection.connect(address)
        descriptors = b"".join(stream.to_bytes(4, sys.byteorder) for stream in streams)
        request = marshal.dumps((code, argv, cwd, env))
        connection.sendmsg([request], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
        return int(connection.recv(16))
    finally:
        connection.close()


if __name__ == "__main__":
    posix._exit(call(*sys.argv[1:], ["-c"], posix.getcwd(), posix.environ, [0, 1, 2]))

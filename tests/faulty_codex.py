"""Stands between a client and the real Codex, and causes one fault before or after one method.

Usage: faulty_codex.py CODEX FAULT METHOD before|after CODEX_ARGUMENTS...
"""

import json
import os
import signal
import subprocess
import sys
import threading

codex, fault, method, when, *arguments = sys.argv[1:]
if "app-server" not in arguments:
    os.execv(codex, [codex, *arguments])
client = os.getppid()
server = subprocess.Popen([codex, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
awaited = set()
overloads = [1, 2]


def reply(message):
    sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
    sys.stdout.buffer.flush()


def strike(message):
    """Returns whether the message still goes through."""
    if fault == "kill-client":
        if os.getppid() == client:  # Once the client is gone, our parent is a stranger.
            os.kill(client, signal.SIGKILL)
        server.stdin.close()
        server.wait()
        os._exit(1)
    if fault == "kill-server":
        os.killpg(os.getpid(), signal.SIGKILL)  # The client gave us, and so the server, a process group of our own.
    if fault == "overload" and overloads and overloads.pop():
        reply({"id": message["id"], "error": {"code": -32001, "message": "Server overloaded; retry later."}})
        return False
    if fault == "refuse":
        reply({"id": message["id"], "error": {"code": -32600, "message": "refused on purpose"}})
    if fault == "pretend":
        reply({"id": message["id"], "result": {}})
    if fault.startswith("drop-"):
        del message["params"][fault.removeprefix("drop-")]
    return fault not in ("refuse", "pretend", "swallow")


def from_server():
    for line in server.stdout:
        message = json.loads(line)
        is_awaited = message.get("method") == method or ("method" not in message and message.get("id") in awaited)
        if not is_awaited or strike(message):
            reply(message)


reader = threading.Thread(target=from_server)
reader.start()
for line in sys.stdin.buffer:
    request = json.loads(line)
    if request.get("method") == method and when == "after":
        awaited.add(request["id"])
    elif request.get("method") == method and not strike(request):
        continue
    server.stdin.write(json.dumps(request).encode() + b"\n")
    server.stdin.flush()
server.stdin.close()
reader.join()

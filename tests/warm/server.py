"""`server.py SOCKET` imports the package, and then forks for each request until its input ends. Linux only."""

import contextlib
import ctypes
import gc
import importlib
import marshal
import os
import pkgutil
import select
import signal
import socket
import sys
import traceback

import loopx_context

SELDOM_USED = ("__main__", "mcp_tools")
PIDFD_OPEN = 434  # The number of that system call. Python from conda-forge has no `os.pidfd_open`.


def import_package():
    for module in pkgutil.walk_packages(loopx_context.__path__, "loopx_context."):
        if not module.name.endswith(SELDOM_USED):
            with contextlib.suppress(Exception):  # The tests that need a broken module will show its error.
                importlib.import_module(module.name)
    gc.freeze()


def become(request, streams):
    """Run a request in this process, and exit as Python would."""
    status = 1
    try:
        code, sys.argv, cwd, env = marshal.loads(request)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.closerange(3, 1024)
        sys.stdin, sys.stdout = os.fdopen(0, errors="surrogateescape"), os.fdopen(1, "w", errors="surrogateescape")
        sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace")
        os.chdir(cwd)
        os.environ.clear()
        os.environb.update(env)
        exec(code, {})
        status = 0
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
        else:
            status = stop.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)


def serve(listener):
    running = {}  # By process id: the caller's connection, and a descriptor that is readable at its end.
    while True:
        ready, _, _ = select.select([0, listener, *(each for pair in running.values() for each in pair)], [], [])
        for pid, (caller, ended) in list(running.items()):
            if caller in ready or ended in ready or 0 in ready:
                os.kill(pid, signal.SIGKILL)  # No process outlives its caller.
                status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
                with caller, contextlib.suppress(OSError):
                    caller.send(b"%d" % status)
                os.close(ended)
                del running[pid]
        if 0 in ready:
            return
        if listener in ready:
            caller, _ = listener.accept()
            request, streams, _, _ = socket.recv_fds(caller, 1 << 18, 3)
            if (pid := os.fork()) == 0:
                become(request, streams)
            running[pid] = caller, ctypes.CDLL(None).syscall(PIDFD_OPEN, pid, 0)
            for stream in streams:
                os.close(stream)


if __name__ == "__main__":
    import_package()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(sys.argv[1])
        listener.listen()
        print("ready", flush=True)
        serve(listener)
    os._exit(0)

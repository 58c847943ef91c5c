"""The hook's entry point. Installed commands name this module and `main`, so neither may ever move."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def main() -> None:
    """Serve the event on stdin. The optional argument is the state directory. This always exits with 0."""
    from loopx_context import gate
    from loopx_context.gate import posix

    use_utf8()
    try:
        stdin = sys.stdin.buffer.read()
        home = gate.spelled(sys.argv[1]) if len(sys.argv) > 1 else gate.default_state_home()
        stdin = stdin or _take_over(home)
        is_off = posix.environ.get(b"LOOPX_CONTEXT_DELIVERY", b"").lower() == b"off"
        if stdin and not is_off and (reason := gate.why_look_again(home, stdin)):
            _note(f"{home}/cache/last-miss", f"{reason}\n".encode(errors="replace"))
            _serve(home, stdin)
    except ImportError:
        raise  # A broken installation must show, and the installed command makes that harmless.
    except Exception as error:
        print(f"loopx-context: {error!r}", file=sys.stderr, flush=True)
    posix._exit(0)  # Tearing down the interpreter would add a tenth to the time.


def use_utf8() -> None:
    """Restart in UTF-8 mode under a legacy locale, where the same file would otherwise have another name."""
    if sys.getfilesystemencoding() != "utf-8":
        import os

        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def _input_file(home: str) -> str:
    """The installed command is `hook || hook`. A first run keeps its input here, in case it is killed."""
    from loopx_context.gate import posix

    return f"{home}/cache/input-{posix.getppid()}"


def _take_over(home: str) -> bytes:
    from loopx_context import gate

    try:
        kept = gate.read(_input_file(home), 1 << 30)
    except OSError:
        return b""
    return kept if isinstance(kept, bytes) else b""


def _note(path: str, data: bytes) -> None:
    """Write a file of the cache, if that can be done."""
    from loopx_context import gate

    try:
        gate.write(path, data)
    except OSError:
        return


def _drop_input(home: str) -> None:
    from loopx_context.gate import posix

    try:
        posix.unlink(_input_file(home))
    except OSError:
        return


def _serve(home: str, stdin: bytes) -> None:
    def emit(reply: bytes) -> None:
        _drop_input(home)  # A second reply would spoil this one.
        sys.stdout.buffer.write(reply)
        sys.stdout.buffer.flush()

    _note(_input_file(home), stdin)
    try:
        _serve_in_full(home, stdin, emit)
    finally:
        _drop_input(home)


def _serve_in_full(home: str, stdin: bytes, emit: "Callable[[bytes], None]") -> None:
    import gc

    gc.disable()  # This process is about to end, and its imports would set off many collections.
    if "site" not in sys.modules and not _libraries_are_beside_us():  # The installed command starts without it.
        import site

        site.main()
    _import_msgspec_alone()
    from loopx_context.delivery import hook_call
    from loopx_context.store.state import State

    hook_call.serve(State(home), stdin, emit)


def _libraries_are_beside_us() -> bool:
    """As in most installs. Then they are on the path already, and `site` would only cost time."""
    from loopx_context.gate import posix, spelled

    folder = spelled(__file__).rsplit("/", 2)[0]
    return all(posix.access(f"{folder}/{name}", 0) for name in ("blake3", "msgspec", "xxhash"))


def _import_msgspec_alone() -> None:
    """msgspec does not need `typing_extensions`, but imports it wherever it is installed: a sixth of a call's time."""
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        __import__("msgspec")
        del sys.modules["typing_extensions"]

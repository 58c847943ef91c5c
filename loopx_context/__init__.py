"""Keep a Goal whole and current in a Codex thread. docs/reference.md describes these names."""

__version__ = "0.3.0"
__all__ = ["CaptureError", "ContextError", "capture", "decode", "deliver"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from loopx_context.api import CaptureError, ContextError, capture, decode, deliver
else:

    def __getattr__(name: str) -> object:
        # Lazy, because every hook call pays for this module.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from loopx_context import api

        return getattr(api, name)

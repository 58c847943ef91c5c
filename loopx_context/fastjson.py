"""JSON for the hook's unchanged path: `import json` pulls in `re`, which costs most of an interpreter start."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Options:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def loads(data: bytes | str) -> Any:
    """As `json.loads`, to which anything unusual is left: a BOM, an error, another interpreter."""
    try:
        from _json import make_scanner

        text = (data if isinstance(data, str) else data.decode()).strip(" \t\r\n")
        value, end = make_scanner(_Options)(text, 0)  # type: ignore[arg-type]
        if end == len(text):
            return value
    except Exception:
        pass
    import json

    try:
        return json.loads(data)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def dumps(value: object, *, ascii_only: bool = True, indent: int | None = None) -> str:
    import json

    return json.dumps(value, ensure_ascii=ascii_only, indent=indent)

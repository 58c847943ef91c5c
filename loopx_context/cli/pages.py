"""Cutting a text into pages."""

import json
from bisect import bisect_right

# Codex cuts a tool's output at about 10,000 bytes.
DEFAULT_PAGE_BYTES = 8000


def paginate(text: bytes, size: int) -> list[bytes]:
    """Pages of at most `size` bytes, which must be 4 or more. Each ends with a line if it can, else a character."""
    pages = []
    start = 0
    while len(text) - start > size:
        end = text.rfind(b"\n", start + size // 2, start + size) + 1 or start + size
        while text[end] & 0xC0 == 0x80:
            end -= 1
        pages.append(text[start:end])
        start = end
    return [*pages, text[start:]]


def paginate_for_json(text: str, size: int) -> list[bytes]:
    """Pages that take at most `size` bytes inside a JSON string, where one character can take 12."""

    def cost(length: int) -> int:
        return len(json.dumps(text[start : start + length])) - len('""')

    pages: list[bytes] = []
    start = 0
    while True:
        most = min(size, len(text) - start)
        end = start + max(1, bisect_right(range(1, most + 1), size, key=cost))
        if end >= len(text):
            return [*pages, text[start:].encode()]
        end = text.rfind("\n", (start + end) // 2, end) + 1 or end
        pages.append(text[start:end].encode())
        start = end

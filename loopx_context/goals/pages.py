"""Cutting a text into pages."""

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

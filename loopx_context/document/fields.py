"""Lines of the form `name: value` or `name = value`. Some name a task, and some look alike in every task."""

from __future__ import annotations

import re
from functools import lru_cache

from msgspec import Struct

_FIELD = re.compile(r"""([\s{*+-]{0,200}["']?(\w[\w .-]{0,60})["'*]{0,2})(?:[:\uff1a]| =)[*_]*\s*(.*)""", re.DOTALL)
_OTHER_ID = re.compile(r"(?i:\w+[_-]id)|\w+Id")
_STATUS = re.compile(r"(?:.*[ _-])?(?:status|state|progress)|状态", re.IGNORECASE)
# In lower case, and the best first.
IDS = ("id", "key", "number", "#")
TITLES = ("title", "name", "task", "summary", "subject", "step")
_SHORT_VALUE_WORDS = 3


class Field(Struct, frozen=True):
    start: str  # All before the colon or equals sign, with its indentation.
    name: str  # Without quotes or stars.
    value: str

    @property
    def is_id(self) -> bool:
        return self.name.lower() in IDS or _OTHER_ID.fullmatch(self.name) is not None

    @property
    def is_title(self) -> bool:
        return self.name.lower() in TITLES

    @property
    def is_like_a_status(self) -> bool:
        """It says nothing without its task, being a status or very short. `Task 3: write docs` names itself."""
        if _STATUS.fullmatch(self.name):
            return True
        names_a_task = self.is_id or self.is_title or any(map(str.isdigit, self.name))
        return not names_a_task and len(self.value.split(maxsplit=_SHORT_VALUE_WORDS)) <= _SHORT_VALUE_WORDS


@lru_cache(maxsize=4096)
def parse(text: str) -> Field | None:
    found = _FIELD.match(text) if ":" in text or "\uff1a" in text or " =" in text else None
    return Field(found[1], found[2], found[3]) if found else None

"""Times as people type them."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

EXAMPLES = "2h, 3d, 09:30, yesterday or 2026-01-31"
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_AGE = r"(\d+(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?)(?: ago)?"


def parse(typed: str) -> float | None:
    """An age, a time of day (the latest that has passed), or a date with or without a time."""
    now, text = datetime.now(), typed.strip().lower()
    with suppress(ValueError, OverflowError):
        if age := re.fullmatch(_AGE, text):
            return (now - timedelta(**{_UNITS[age[2][0]]: float(age[1])})).timestamp()
        if text in ("today", "yesterday"):
            return datetime.combine(date.today() - timedelta(days=0 if text == "today" else 1), time()).timestamp()
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", text):
            moment = datetime.combine(date.today(), time.fromisoformat(text if text[2] == ":" else f"0{text}"))
            return (moment if moment <= now else moment - timedelta(days=1)).timestamp()
        if "-" in text:
            return datetime.fromisoformat(typed.strip()).timestamp()
    return None

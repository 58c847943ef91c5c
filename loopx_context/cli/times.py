"""Times as people type them."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

import click

EXAMPLES = "2h, 3d, 09:30, yesterday or 2026-01-31"
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_LENGTH = r"(\d+(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?)"


class Duration(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """A length of time, which becomes seconds."""

    name = "duration"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text, seconds = str(value).strip().lower(), 0.0
        with suppress(ValueError, OverflowError):
            if re.fullmatch(rf"(?:{_LENGTH} ?)+", text):
                lengths = (timedelta(**{_UNITS[unit[0]]: float(number)}) for number, unit in re.findall(_LENGTH, text))
                seconds = sum(lengths, timedelta()).total_seconds()
            else:
                seconds = float(text)
        return seconds if seconds > 0 else self.fail(f"{value!r} is not a duration such as 8h, 90m or 45 (seconds).")


def parse(typed: str) -> float | None:
    """An age, a time of day (the latest that has passed), or a date with or without a time."""
    now, text = datetime.now(), typed.strip().lower()
    with suppress(ValueError, OverflowError):
        if age := re.fullmatch(f"{_LENGTH}(?: ago)?", text):
            return (now - timedelta(**{_UNITS[age[2][0]]: float(age[1])})).timestamp()
        if text in ("today", "yesterday"):
            return datetime.combine(date.today() - timedelta(days=0 if text == "today" else 1), time()).timestamp()
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", text):
            moment = datetime.combine(date.today(), time.fromisoformat(text if text[2] == ":" else f"0{text}"))
            return (moment if moment <= now else moment - timedelta(days=1)).timestamp()
        if "-" in text:
            return datetime.fromisoformat(typed.strip()).timestamp()
    return None

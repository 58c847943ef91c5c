"""The ledger's MCP tools as a model sees them. Each class has one tool's arguments, and its docstring describes it."""

import inspect
from typing import Any

import msgspec
from msgspec import Struct

from loopx_context.errors import ContextError, quoted


class _Arguments(Struct, forbid_unknown_fields=True):
    """A misspelt argument is refused: without `remaining_work`, a result would close its request."""


class RemainingWork(_Arguments):
    summary: str
    resume_when: str


class ReturnResult(_Arguments):
    """Answer a request. This closes it, unless you give remaining_work, which is then yours to do.

    update_id is an id that you choose for this result. A retry with the same id adds no second result.
    """

    request_id: str
    update_id: str
    text: str
    remaining_work: RemainingWork | None = None
    request_revision: int | None = None
    goal_revision: str | None = None


class RequestPeer(_Arguments):
    """Ask another agent for work. `to` names it, and `todo` links a Todo. Results will arrive in your agenda."""

    text: str
    to: str | None = None
    todo: str | None = None


class ListRequests(_Arguments):
    """List open requests and who is to do each. `search` finds a text, a name or an id.

    Long texts are shortened, unless only one request is listed.
    """

    search: str | None = None
    include_closed: bool = False
    page: int = 1


class ConsumeResult(_Arguments):
    """Get a request's unread results, and take them off your agenda. Call it again while `more` is true.

    For results that you have read in your agenda, give the last one's number as `through`.
    """

    request_id: str
    through: int | None = None


Call = ReturnResult | RequestPeer | ListRequests | ConsumeResult
TOOLS: dict[str, type[Call]] = {
    "return_result": ReturnResult,
    "request_peer": RequestPeer,
    "list_requests": ListRequests,
    "consume_result": ConsumeResult,
}


def described() -> list[dict[str, object]]:
    """For `tools/list`."""
    found: list[dict[str, object]] = []
    for name, shape in TOOLS.items():
        _, schemas = msgspec.json.schema_components([shape], ref_template="#/$defs/{name}")
        schema = schemas.pop(shape.__name__) | ({"$defs": schemas} if schemas else {})
        del schema["description"]
        found.append({"name": name, "description": inspect.getdoc(shape), "inputSchema": schema})
    return found


def parse(tool: str, arguments: dict[str, Any]) -> Call:
    if tool not in TOOLS:
        raise ContextError("usage", f"there is no tool {quoted(tool)}", f"use one of {', '.join(TOOLS)}")
    shape = TOOLS[tool]
    try:
        return msgspec.convert(arguments, shape, strict=False)
    except msgspec.ValidationError as error:
        names = list(shape.__struct_fields__)
        if shape is ReturnResult:
            names += [f"remaining_work.{name}" for name in RemainingWork.__struct_fields__]
        problem = f"{tool} was not run, and nothing was changed ({quoted(str(error))})"
        raise ContextError("usage", problem, _advice(set(arguments) - set(shape.__struct_fields__), names)) from None


def _advice(unknown: set[str], names: list[str]) -> str:
    def letters(name: str) -> str:
        return name.rpartition(".")[2].replace("_", "").replace("-", "").lower()

    meant = [
        f"for {quoted(each)}, use {name}"
        for each in sorted(unknown)
        for name in names
        if letters(name) == letters(each)
    ]
    return "; ".join([*meant, f"its arguments are {', '.join(names)}"])

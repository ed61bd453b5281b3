"""Turns any provider's error into its kind, the wait that it asks for, and a sentence."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tyke.core import bounded_json
from tyke.core.errors import ErrorKind, Problem

LONGEST = 300

# Providers agree on little but their wording, so it is tried first, in this order.
WORDINGS: dict[ErrorKind, str] = {
    "quota": (
        r"insufficient_quota|credit.balance|spend.(limit|cap)|usage limits|quotaId[^,]{0,200}PerDay"
        # One request exceeds a whole minute's allowance, so no wait will help.
        r"|request too large for .{0,300} per min"
    ),
    "overflow": (
        r"context_length_exceeded|exceed_context_size|prompt is too long|no user query"
        r"|maximum (context|prompt) length|exceeds? (the )?(available )?context"
        r"|exceeds the maximum number of tokens|context (length|size|window) (of only|has been exc)"
        r"|reduce the length of the messages|request.too.large"
    ),
    "no_tools": (
        r"does not support (tools|function)|tools param requires|enable-auto-tool-choice"
        r"|support tool use|(tool|function) calling.{0,5} is not (supported|enabled)"
    ),
    "bad_output": (
        r"error parsing tool call|failed to parse (tool call|input)|tool_use_failed|XML syntax"
    ),
    "auth": r"API.key.(not valid|invalid|expired)|authentication_error|invalid_api_key",
    "missing": (
        r"model_not_found|model_decommissioned|not a valid model|invalid model|unknown model"
        r"|model\b.{0,80}(not found|does not exist|no longer available"
        r"|(has been|was) (retired|deprecated|shut down))"
    ),
    "rate": r"rate_limit|RESOURCE_EXHAUSTED",
}
STATUSES: dict[int, ErrorKind] = {
    401: "auth",
    402: "quota",
    403: "auth",
    404: "missing",
    408: "outage",
    409: "outage",
    410: "missing",
    413: "overflow",
    429: "rate",
}
ADVICE: dict[ErrorKind, Problem] = {
    "quota": Problem(
        "Add credit or raise the plan's limit, or name another model",
        " with -m or --fallback.",
        "model",
    ),
    "rate": Problem("Try later, or name another model", " with --fallback.", "fallback"),
    "outage": Problem("Try later, or name another model", " with --fallback.", "fallback"),
    "overflow": Problem.of_model("Send less, or choose a larger model"),
    "no_tools": Problem("", "Try --tool-mode auto, or --tools none.", "tool_mode"),
    "bad_output": Problem("", "Try again, or with --tool-mode guided.", "tool_mode"),
}
# Codes with which Responses fails in mid-stream, for good.
FINAL = r'invalid_|"code": ?"\w*(policy|image|residency)'
WINDOW = (
    r'(?:"n_ctx": ?|maximum (?:context|prompt) length is |context (?:size \(|length of only )'
    r"|tokens > |tokens allowed \(?)(\d{3,9})"
)
BLIND = (
    r"(?i)(not support|found that support) (image input|images|vision|multimodal)"
    r"|image(_url| input)s? (is|are) (not|only) supported|not a multimodal|required for image input"
    r"|unknown variant .image_url"
)


def kind_of(status: int, body: str) -> ErrorKind:
    """`status` is 200 for an error that came in the middle of a stream."""
    if not body.lstrip().startswith("<"):
        for error_kind, wording in WORDINGS.items():
            if re.search(wording, body, re.IGNORECASE):
                return error_kind
    if status == 200 and (code := re.search(r'"code": ?"?(4\d\d)\b', body)):
        status = int(code[1])
    if status == 200 and re.search(FINAL, body):
        return "refused"
    if status == 404 and "model" not in body.lower():
        return "refused"  # it is the path that is wrong
    return STATUSES.get(status, "outage" if status >= 500 or status == 200 else "refused")


def wait_of(headers: Mapping[str, str], body: str) -> float | None:
    """The seconds that the server asks for before a retry; infinite if it wants none."""
    if headers.get("x-should-retry") == "false":
        return math.inf
    in_body = re.search(r'"retryDelay": ?"([\d.]+)s"', body)
    asked = (headers.get("retry-after-ms"), headers.get("retry-after"), in_body and in_body[1])
    for value, unit in zip(asked, (0.001, 1, 1), strict=True):
        if value and re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value) * unit
    if date := headers.get("retry-after"):
        from email.utils import parsedate_to_datetime

        with suppress(ValueError, OverflowError):
            return max(0, parsedate_to_datetime(date).timestamp() - time.time())
    return None


def window_of(body: str) -> int | None:
    """The model's window, if an overflow error gives it away."""
    found = re.search(WINDOW, body)
    return int(found[1]) if found else None


def gist(body: str) -> str:
    """What the server said, on one line."""
    said: Any = body
    if body.lstrip().startswith("<"):
        title = re.search(r"(?is)<(?:title|h1)[^<>]*>([^<]*)", body)
        said = f'a web page, "{title[1].strip()}"' if title else "a web page"
    with suppress(ValueError):
        said = bounded_json.loads(body)
    said = said[0] if isinstance(said, list) and said else said
    for key in ("error", "detail", "message"):
        said = said.get(key) or said if isinstance(said, dict) else said
    words = " ".join(str(said).split()).rstrip(".") or "no reason given"
    return words if len(words) <= LONGEST else words[:LONGEST].rsplit(" ", 1)[0] + " …"

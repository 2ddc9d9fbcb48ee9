"""A small certd client to copy into your project. It needs only the standard library."""

import asyncio
import contextlib
import functools
import http.client
import inspect
import json
import os
import random
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from datetime import datetime, timezone

ATTEMPTS = 8


class CertdError(Exception):
    """certd refused a request. `body` is its problem document."""

    def __init__(self, status, body):
        super().__init__(f"certd answered {status}: {body}")
        self.status, self.body = status, body


def _copy(value):
    """Freezes a value as JSON, so that a later change to it is not what gets sealed.

    What JSON cannot hold becomes text, since a tool that has run must leave a record.
    """
    try:
        return json.loads(json.dumps(value, default=str), parse_constant=str)
    except (TypeError, ValueError):  # a cycle, or a key such as a tuple
        return str(value)


class Certd:
    def __init__(self, url=None, key=None, app_id=None):
        self.url = (url or os.environ.get("CERTD_URL", "http://127.0.0.1:8080")).rstrip("/")
        self.key = key or os.environ["CERTD_API_KEY"]
        self.app_id = app_id

    def post(self, path, body):
        """Sends a write. Every attempt carries the same id, so certd stores it once."""
        request = urllib.request.Request(self.url + path, json.dumps(body, allow_nan=False).encode())
        request.add_header("Content-Type", "application/json")
        request.add_header("Idempotency-Key", str(uuid.uuid4()))
        request.add_unredirected_header("Authorization", f"Bearer {self.key}")
        for attempt in range(ATTEMPTS):
            wait = random.uniform(0.5, 1) * 0.1 * 2**attempt
            try:
                with urllib.request.urlopen(request, timeout=30) as reply:
                    return json.load(reply)
            except urllib.error.HTTPError as refusal:
                if refusal.code not in (429, 502, 503, 504) or attempt == ATTEMPTS - 1:
                    raise CertdError(refusal.code, refusal.read().decode(errors="replace")) from None
                asked = refusal.headers.get("Retry-After", "")
                wait = max(wait, min(int(asked), 60) if asked.isdigit() else 0)
            except (OSError, http.client.HTTPException):
                if attempt == ATTEMPTS - 1:
                    raise
            time.sleep(wait)

    def seal(self, **record):
        """Seals a body of POST /v1/cers, and returns its package."""
        return self.post("/v1/cers", {"appId": self.app_id, **record})

    def decision(self, decision, output, *, provider, model, signals=None, **more):
        collected = signals.collected if signals else None
        return self.seal(kind="decision", decision=decision, output=output, provider=provider, model=model, signals=collected, **more)

    def tool(self, function):
        """Wraps a function so that each call is sealed, with its result or its error, before it returns."""

        @contextlib.contextmanager
        def recording(record, args, kwargs):
            arguments = inspect.signature(function).bind(*args, **kwargs).arguments
            record["input"] = {name: _copy(value) for name, value in arguments.items() if name not in ("self", "cls")}
            try:
                yield
            except Exception as error:
                record["error"] = f"{type(error).__name__}: {error}"
                raise

        @functools.wraps(function)
        def call(*args, **kwargs):
            record = {}
            try:
                with recording(record, args, kwargs):
                    result = function(*args, **kwargs)
                record["output"] = _copy(result)
                return result
            finally:
                if "output" in record or "error" in record:
                    self.seal(kind="tool", name=function.__name__, **record)

        @functools.wraps(function)
        async def call_async(*args, **kwargs):
            record = {}
            try:
                with recording(record, args, kwargs):
                    result = await function(*args, **kwargs)
                record["output"] = _copy(result)
                return result
            finally:
                if "output" in record or "error" in record:
                    await asyncio.to_thread(self.seal, kind="tool", name=function.__name__, **record)

        return call_async if inspect.iscoroutinefunction(function) else call

    def workflow(self, title, **more):
        started = self.post("/v1/workflows", {"projectTitle": title, "appId": self.app_id, "appName": self.app_id, **more})
        return Workflow(self, started["id"])


class Workflow(Certd):
    """A client whose records, tool calls and decisions become the steps of one project."""

    def __init__(self, client, workflow_id):
        super().__init__(client.url, client.key, client.app_id)
        self.path = "/v1/workflows/" + urllib.parse.quote(workflow_id, safe="")

    def seal(self, **record):
        return self.post(self.path + "/steps", {"kind": "execution", **record})

    def step(self, name, output):
        return self.seal(kind="step", name=name, output=output)

    def finalize(self, **more):
        """Returns the package of the project."""
        return self.post(self.path + "/finalize", more)


class Signals:
    """Collects what happened on the way to a decision, to be sealed with it."""

    def __init__(self, source):
        self.source, self.collected = source, []

    def add(self, type, payload, status="ok"):
        now = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
        self.collected.append({"type": type, "source": self.source, "timestamp": now, "status": status, "payload": _copy(payload)})

    def input(self, value):
        self.add("input", {"value": value})

    def tool(self, name, input, output):
        self.add("tool", {"name": name, "input": input, "output": output})

    def decision(self, choice, reason=None):
        self.add("decision", {"choice": choice, "reason": reason})

    def output(self, value):
        self.add("output", {"value": value})

    @contextlib.contextmanager
    def span(self, name):
        """Times a block, and notes whether it raised."""
        began, status = time.monotonic(), "error"
        try:
            yield
            status = "ok"
        finally:
            self.add("span", {"name": name, "durationMs": round((time.monotonic() - began) * 1000, 3)}, status)

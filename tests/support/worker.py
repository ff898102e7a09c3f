"""Indexes and invokes a function app through Microsoft's Python worker, standing in for the host.

The host's own work is not done here: checking keys, firing timers, retrying, keeping Durable history.
"""

import asyncio
import json
import re
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit

import azure_functions_runtime as runtime
from azure.core.utils import CaseInsensitiveDict
from azure.functions.decorators.core import BindingDirection, DataType
from azure_functions_runtime import handle_event
from azure_functions_runtime.bindings import meta


class WorkerError(Exception):
    """Indexing or an invocation failed. The text is the worker's message, with its stack trace as a note."""


class _OneOf(SimpleNamespace):
    def WhichOneof(self, _group):
        return next(name for name in vars(self) if name != "name")


class _Protos:
    """The worker only builds these messages and reads their fields, so plain namespaces will do."""

    TypedData = _OneOf
    BindingInfo = type(
        "BindingInfo",
        (SimpleNamespace,),
        {
            "out": BindingDirection.OUT.value,
            "inout": BindingDirection.INOUT.value,
            "undefined": DataType.UNDEFINED.value,
        },
    )
    StatusResult = type("StatusResult", (SimpleNamespace,), {"Failure": 0, "Success": 1})
    RpcHttpCookie = type(
        "RpcHttpCookie",
        (SimpleNamespace,),
        {"SameSite": SimpleNamespace(Lax="Lax", Strict="Strict", ExplicitNone="None", **{"None": None})},
    )

    def __getattr__(self, _name):
        return SimpleNamespace


@dataclass(frozen=True)
class Function:
    name: str
    bindings: list[dict]  # as the host receives them
    id: str

    @property
    def trigger(self):
        return next(binding for binding in self.bindings if binding["type"].endswith("Trigger"))


@dataclass(frozen=True)
class Result:
    value: object
    outputs: dict  # by the name of each output binding that was set


@dataclass(frozen=True)
class Response:
    status: int
    headers: CaseInsensitiveDict
    body: bytes
    cookies: list
    outputs: dict

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


class Worker:
    """Imports the directory's function_app.py afresh; the modules that it imports are imported only once.

    A durable client sends its requests to durable_url, which is a server of the test's own.
    """

    def __init__(self, app_directory, durable_url=None):
        self.directory = Path(app_directory).resolve()
        self.durable_url = durable_url
        self.functions = {}
        for indexed in self._index():
            # The worker's ids come from function names alone, and another app in this process may share them.
            own_id = str(uuid.uuid4())
            registry = handle_event._functions._functions
            registry[own_id] = registry.pop(indexed.function_id)
            bindings = [json.loads(binding) for binding in indexed.raw_bindings]
            self.functions[indexed.name] = Function(indexed.name, bindings, own_id)

    def _index(self):
        sys.modules.pop("function_app", None)
        # An earlier app that had no deferred binding would have turned them off for good.
        meta._DEFERRED_BINDING_REGISTRY_LOADED = False
        sys.path.insert(0, str(self.directory))
        try:
            request = SimpleNamespace(capabilities={}, function_app_directory=str(self.directory))
            _call(runtime.worker_init_request, worker_init_request=request)
        finally:
            # Where Azure puts the app.
            sys.path.remove(str(self.directory))
            sys.path.append(str(self.directory))
        indexed = _call(runtime.functions_metadata_request).function_metadata_results
        if not indexed:
            raise WorkerError(f"no function was found in {self.directory}")
        return indexed

    def timer(self, name, past_due=False):
        status = {"Schedule": {"AdjustForDST": True}, "ScheduleStatus": None, "IsPastDue": past_due}
        return self._invoke(name, "timerTrigger", _OneOf(json=json.dumps(status)))

    def queue(self, name, body, dequeue_count=1, message_id=None):
        """The body is text, bytes or data to send as JSON. The host would have removed its base64."""
        metadata = {
            "Id": _OneOf(string=message_id or str(uuid.uuid4())),
            "DequeueCount": _OneOf(json=str(dequeue_count)),
            "PopReceipt": _OneOf(string="receipt"),
        }
        return self._invoke(name, "queueTrigger", _OneOf(bytes=_as_bytes(body)), metadata)

    def blob(self, name, container, path):
        """The setting that the binding names as its connection must hold a connection string."""
        connection = self.functions[name].trigger["connection"]
        content = json.dumps(
            {"Connection": connection, "ContainerName": container, "BlobName": path}
        ).encode()
        reference = SimpleNamespace(
            version="1.0", source="AzureStorageBlobs", content_type="application/json", content=content
        )
        metadata = {"BlobTrigger": _OneOf(string=f"{container}/{path}")}
        return self._invoke(name, "blobTrigger", _OneOf(model_binding_data=reference), metadata)

    def activity(self, name, payload=None):
        """The activity's result. It and the payload pass through JSON."""
        return self._invoke(name, "activityTrigger", _OneOf(json=json.dumps(payload))).value

    def orchestration(self, name, context):
        """Replays a context (history, input, instanceId and so on) to its state: actions, isDone, output."""
        return self._invoke(name, "orchestrationTrigger", _OneOf(string=json.dumps(context))).value

    def http(self, method, url, headers=None, body=b""):
        """Routes a URL, such as /api/runs?limit=5, by the first template that fits it."""
        url = urljoin("http://localhost:7071", url)
        parts = urlsplit(url)
        for function in self.functions.values():
            if (route := self._match(function, method, parts.path)) is not None:
                request = SimpleNamespace(
                    method=method.upper(),
                    url=url,
                    headers={"host": parts.netloc}
                    | {key.lower(): text for key, text in (headers or {}).items()},
                    query=dict(parse_qsl(parts.query, keep_blank_values=True)),
                    params=route,
                    body=_OneOf(bytes=_as_bytes(body)),
                )
                result = self._invoke(function.name, "httpTrigger", _OneOf(http=request))
                reply = result.value
                content = _as_bytes(_plain(reply.body))
                reply_headers = CaseInsensitiveDict(reply.headers)
                return Response(
                    int(reply.status_code), reply_headers, content, reply.cookies or [], result.outputs
                )
        return Response(404, CaseInsensitiveDict(), b"", [], {})

    def _match(self, function, method, path):
        trigger = function.trigger
        methods = [allowed.upper() for allowed in trigger.get("methods") or [method]]
        if trigger["type"] != "httpTrigger" or method.upper() not in methods:
            return None
        host_file = self.directory / "host.json"
        host = json.loads(host_file.read_bytes()) if host_file.exists() else {}
        prefix = host.get("extensions", {}).get("http", {}).get("routePrefix", "api")
        segments = f"{prefix}/{trigger.get('route', function.name)}".split("/")
        pattern = "".join(_segment_pattern(segment) for segment in segments if segment)
        match = re.fullmatch(f"{pattern}/?", path, re.IGNORECASE)
        return match and {name: unquote(text) for name, text in match.groupdict().items() if text}

    def _invoke(self, name, trigger_type, data, metadata=None):
        function = self.functions[name]
        if function.trigger["type"] != trigger_type:
            raise WorkerError(f"{name} has a {function.trigger['type']}, not a {trigger_type}")
        inputs = [_OneOf(name=function.trigger["name"], data=data)]
        inputs += [
            _OneOf(name=binding["name"], data=self._durable_client())
            for binding in function.bindings
            if binding["type"] == "durableClient"
        ]
        request = SimpleNamespace(
            invocation_id=str(uuid.uuid4()),
            function_id=function.id,
            input_data=inputs,
            trigger_metadata=metadata or {},
            trace_context=SimpleNamespace(trace_parent="", trace_state="", attributes={}),
            retry_context=SimpleNamespace(retry_count=0, max_retry_count=0, exception=None),
        )
        response = _call(runtime.invocation_request, _on_lasting_loop, invocation_request=request)
        outputs = {output.name: _plain(output.data) for output in response.output_data}
        return Result(_plain(response.return_value), outputs)

    def _durable_client(self):
        base = self.durable_url and self.durable_url.rstrip("/") + "/"
        management = {"id": "INSTANCEID", "statusQueryGetUri": f"{base}instances/INSTANCEID"}
        binding = {
            "taskHubName": "test",
            "creationUrls": {},
            "managementUrls": management,
            "rpcBaseUrl": base,
        }
        return _OneOf(string=json.dumps(binding))


@cache
def _lasting_loop():
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(64))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _on_lasting_loop(coroutine):
    """As in a real worker. The Durable client keeps its HTTP session, which belongs to one loop."""
    return asyncio.run_coroutine_threadsafe(coroutine, _lasting_loop()).result()


def _call(handler, run=asyncio.run, **request):
    message = SimpleNamespace(request=SimpleNamespace(**request), properties={"protos": _Protos()})
    response = run(handler(message))
    if response.result.status != _Protos.StatusResult.Success:
        error = WorkerError(response.result.exception.message)
        error.add_note(response.result.exception.stack_trace)
        raise error
    return response


def _plain(data):
    if data is None:
        return None
    kind = data.WhichOneof("data")
    return json.loads(data.json) if kind == "json" else getattr(data, kind)


def _as_bytes(body):
    if isinstance(body, bytes):
        return body
    return (body if isinstance(body, str) else json.dumps(body)).encode()


def _segment_pattern(segment):
    parameter = re.fullmatch(r"\{(\*{0,2})(\w+)(?::[^?]*)?(\??)\}", segment)
    if not parameter:
        return f"/{re.escape(segment)}"
    catch_all, name, optional = parameter.groups()
    if catch_all:
        return f"(?:/(?P<{name}>.*))?"
    return f"(?:/(?P<{name}>[^/]+)){optional}"

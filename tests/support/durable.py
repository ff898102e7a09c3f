"""The Durable backend's part, on a virtual clock: it keeps history, and Microsoft's engine replays it."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from azure.durable_functions.models.actions.ActionType import ActionType
from azure.durable_functions.models.history.HistoryEventType import HistoryEventType as Event

from tests.support.serving import Serving
from tests.support.worker import WorkerError


@dataclass
class Instance:
    function: str
    input: object
    created: datetime  # when it last began anew
    history: list = field(default_factory=list)
    done: bool = False

    @property
    def status(self):
        return "Completed" if self.done else "Running"


class TaskHub(Serving, ThreadingHTTPServer):
    """The app's Durable client calls it at `url`. `activity` may be replaced, to repeat or fail a call."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Client)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.instances = {}
        self.now = datetime.now(UTC)
        self.actions = []  # the type of each, in order
        self.history_sizes = []  # of each execution, at its end
        self.activity = lambda worker, name, payload: worker.activity(name, payload)

    def run(self, worker, executions=2000):
        """Lets each instance run to its end, or until it has begun anew so many times."""
        for name, instance in list(self.instances.items()):
            for _ in range(executions):
                if not instance.done:
                    self._execute(worker, name, instance)

    def _execute(self, worker, name, instance):
        history = instance.history = []
        instance.created = self.now

        def record(kind, **fields):
            stamp = self.now.isoformat()
            history.append({"EventType": kind, "EventId": -1, "IsPlayed": False, "Timestamp": stamp} | fields)

        record(Event.ORCHESTRATOR_STARTED)
        record(Event.EXECUTION_STARTED, Name=instance.function, Version="")
        for number in range(100):
            context = {"history": history, "instanceId": name, "isReplaying": False, "parentInstanceId": None}
            state = worker.orchestration(instance.function, context | {"input": json.dumps(instance.input)})
            actions = [action for group in state["actions"] for action in group]
            if len(actions) == number:
                instance.done = state["isDone"]
                break
            action = actions[number]
            self.actions.append(ActionType(action["actionType"]))
            if self.actions[-1] is ActionType.CONTINUE_AS_NEW:
                instance.input = json.loads(action["input"])
                break
            if self.actions[-1] is ActionType.CREATE_TIMER:
                record(Event.TIMER_CREATED, EventId=number)
                self.now = max(self.now, datetime.fromisoformat(action["fireAt"]))
                outcome = Event.TIMER_FIRED, {"TimerId": number}
            else:
                record(Event.TASK_SCHEDULED, EventId=number, Name=action["functionName"])
                outcome = self._call(worker, action, number)
            record(Event.ORCHESTRATOR_COMPLETED)
            record(Event.ORCHESTRATOR_STARTED)
            record(outcome[0], **outcome[1])
        self.history_sizes.append(len(history))

    def _call(self, worker, action, number):
        try:
            result = self.activity(worker, action["functionName"], json.loads(action["input"]))
        except WorkerError as error:
            return Event.TASK_FAILED, {"TaskScheduledId": number, "Reason": str(error), "Details": ""}
        return Event.TASK_COMPLETED, {"TaskScheduledId": number, "Result": json.dumps(result)}


class _Client(BaseHTTPRequestHandler):
    def do_GET(self):
        if instance := self.server.instances.get(urlsplit(self.path).path.rpartition("/")[2]):
            return self._answer(202, {"runtimeStatus": instance.status})
        return self._answer(404, None)

    def do_POST(self):
        function, name = urlsplit(self.path).path.split("/")[-2:]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        instance = Instance(function, json.loads(body) if isinstance(body, str) else body, self.server.now)
        if self.server.instances.setdefault(name, instance) is not instance:
            return self._answer(409, {"message": "an instance with this id exists"})
        return self._answer(202, {"id": name})

    def do_DELETE(self):
        query, instances = dict(parse_qsl(urlsplit(self.path).query)), self.server.instances
        first, last = (datetime.fromisoformat(query[f"createdTime{end}"]) for end in ("From", "To"))
        statuses = query["runtimeStatus"].split(",")
        names = [
            name for name, it in instances.items() if first <= it.created <= last and it.status in statuses
        ]
        for name in names:
            del instances[name]
        return self._answer(200, {"instancesDeleted": len(names)}) if names else self._answer(404, None)

    def _answer(self, status, value):
        body = json.dumps(value).encode() if value else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

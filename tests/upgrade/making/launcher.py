"""Starts a release, in the release's own Python, and can kill it just before it publishes a file.

Usage: launcher.py KILL_AT command ARGUMENT... | launcher.py KILL_AT app CALLS
"""

import json
import os
import runpy
import signal
import sys
import time


def kill_before_publishing(path):
    def watch(event, arguments):
        if event == "os.rename":
            publishes = path in str(arguments[1])
        elif event == "http.client.send" and isinstance(arguments[1], bytes):
            request = arguments[1].partition(b"\r\n")[0].decode(errors="replace")
            publishes = request.startswith("PUT ") and path in request and "comp=blocklist" in request
        else:
            return
        if publishes:
            time.sleep(1)  # other threads publish the commit's other files meanwhile
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def call_app(calls):
    from tests.support.worker import Worker  # the release's own

    worker = Worker(os.environ["PYTHONPATH"])
    for method, *arguments in calls:
        result = getattr(worker, method)(*arguments)
        assert method != "http" or result.status < 300, result.text


if __name__ == "__main__":
    kill_at, interface, *rest = sys.argv[1:]
    if kill_at:
        kill_before_publishing(kill_at)
    if interface == "app":
        call_app(json.loads(rest[0]))
    else:
        sys.argv[1:] = rest
        runpy.run_module("shared", run_name="__main__")

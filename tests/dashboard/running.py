"""A dashboard in a process of its own, and plain requests to it."""

import http.client
import re
import subprocess
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlsplit

from driftctl.dashboard.project_summary import store_id
from driftctl.model.llm_messages import HoldReason
from driftctl.storage.approvals import Hold
from driftctl.storage.location import Location
from tests.sandbox import DRIFTCTL


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str


class Dashboard:
    def __init__(self, project, *args, env=None):
        self.process = subprocess.Popen(
            [*DRIFTCTL, "dashboard", *map(str, args or ("--port", 0, "--no-open"))],
            cwd=project.root,
            env=project.env | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.process.stderr.read()
        self.port = urlsplit(self.link).port
        self.origin = f"http://127.0.0.1:{self.port}"

    def request(self, target, method="GET", headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            sent = {name: value for name, value in (headers or {}).items() if value is not None}
            connection.request(method, target.removeprefix(self.origin), headers=sent)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode())

    def sign_in(self):
        """Return the headers that the signed-in page would send."""
        reply = self.request(self.link)
        key = re.search(r'data-key="(.+?)"', reply.text)[1]
        return {"Cookie": reply.headers["Set-Cookie"].partition(";")[0], "X-Driftctl-Key": key, "Origin": self.origin}

    def stop(self):
        if self.process.returncode is None:
            self.process.terminate()
            rest, errors = self.process.communicate(timeout=30)
            assert (self.process.returncode, rest, errors.splitlines()[1:]) == (0, "", [])


def top_of(locator):
    return locator.evaluate("it => it.getBoundingClientRect().top")


def location_of(project):
    return Location(project.root, project.store, store_named=False)


def project_id(project):
    return store_id(project.store)


def hold(project, reason="`pytest -q` failed 3 times", task="one", **fields):
    return Hold(location_of(project), HoldReason(task, 1, reason, None, **fields), 120)

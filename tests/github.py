"""A mock of GitHub's API on loopback, and a runner for the steps of a composite action."""

import json
import os
import re
import shutil
import subprocess
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import yaml

REPOSITORY = "owner/project"
BOT = {"login": "github-actions[bot]", "type": "Bot"}
PERSON = {"login": "reviewer", "type": "User"}
FORBIDDEN = 403, {"message": "Resource not accessible by integration"}
_EXPRESSION = re.compile(r"\$\{\{ (\S+) \}\}")


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urllib.parse.urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        query = dict(urllib.parse.parse_qsl(url.query))
        status, reply = self.server.reply(
            self.command, url.path, query, json.loads(sent or "{}"), token
        )
        self.send_response(status)
        if self.server.garbled:
            self.send_header("Content-Length", "13")
        self.end_headers()
        self.wfile.write(self.server.garbled or json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *arguments):
        pass


class Api(HTTPServer):
    """The tokens are "write" and "read", which are a workflow's, and "personal"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.comments = []
        self.pulls = []
        self.garbled = b""  # in place of each reply, which is then said to have 13 bytes
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, number, body, user):
        self.comments.append(
            {"id": len(self.comments) + 1, "on": number, "body": body, "user": user}
        )
        return self.comments[-1]

    def reply(self, method, path, query, sent, token):
        if token not in ("write", "read", "personal"):
            return 401, {"message": "Bad credentials"}
        if path == "/user":
            return (200, PERSON) if token == "personal" else FORBIDDEN
        if method != "GET" and token == "read":
            return FORBIDDEN
        if len(sent.get("body", "")) > 65536:
            return 422, {"message": "Body is too long (maximum is 65536 characters)"}
        size = min(100, int(query.get("per_page", 30)))
        start = size * (int(query.get("page", 1)) - 1)
        match method, *path.removeprefix(f"/repos/{REPOSITORY}/").split("/"):
            case "GET", "pulls":
                pulls = [pull for pull in self.pulls if pull["head"]["label"] == query["head"]]
                return 200, pulls[start : start + size]
            case "GET", "issues", number, "comments":
                comments = [each for each in self.comments if each["on"] == int(number)]
                return 200, comments[start : start + size]
            case "POST", "issues", number, "comments":
                return 201, self.add(
                    int(number), sent["body"], PERSON if token == "personal" else BOT
                )
            case "PATCH", "issues", "comments", comment:
                self.comments[int(comment) - 1]["body"] = sent["body"]
                return 200, self.comments[int(comment) - 1]
        return 404, {"message": "Not Found"}


class Job:
    """One use of an action. Caches and artifacts go to `store`, which outlasts the job."""

    def __init__(self, folder, api, event_name, event, *, temp, store, token="write", **inputs):
        action = yaml.safe_load((folder / "action.yml").read_text())
        self.store = store
        self.log = ""
        self.code = 0
        self.values = {
            "github.token": token,
            "github.run_id": "9",
            "github.run_attempt": "1",
            "github.event.workflow_run.id": "9",
            "runner.temp": str(temp),
            "runner.arch": "X64",
        }
        for name, about in action["inputs"].items():
            self.values[f"inputs.{name}"] = inputs.pop(name, self.filled(about["default"]))
        assert not inputs
        (temp / "event.json").write_text(json.dumps(event))
        self.summary = temp / "summary.md"
        self.summary.write_text("")
        self.output = temp / "output"
        self.env = {
            **os.environ,
            "GITHUB_ACTION_PATH": str(folder),
            "GITHUB_API_URL": api.url,
            "GITHUB_BASE_REF": "main",
            "GITHUB_EVENT_NAME": event_name,
            "GITHUB_EVENT_PATH": str(temp / "event.json"),
            "GITHUB_OUTPUT": str(self.output),
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": "9",
            "GITHUB_SERVER_URL": api.url,
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "RUNNER_TEMP": str(temp),
            "no_proxy": "127.0.0.1," + os.environ.get("no_proxy", ""),
        }
        for step in action["runs"]["steps"]:
            if self.code == 0 and self.holds(step.get("if")):
                self.use(step) if "uses" in step else self.run(step)

    def filled(self, text):
        return _EXPRESSION.sub(lambda match: self.values[match[1]], str(text))

    def holds(self, condition):
        if condition is None:
            return True
        name, wanted = re.fullmatch(r"(\S+) == '(.*)'", condition).groups()
        return self.values[name] == wanted

    def run(self, step):
        assert "${{" not in step["run"], "text from outside must not reach a shell"
        env = {name: self.filled(value) for name, value in step.get("env", {}).items()}
        self.output.write_text("")
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=self.filled(step.get("working-directory", ".")),
            env={**self.env, **env},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.log += done.stdout
        self.code = done.returncode
        for line in self.output.read_text().splitlines():
            name, _, value = line.partition("=")
            self.values[f"steps.{step['id']}.outputs.{name}"] = value

    def use(self, step):
        given = {name: self.filled(value) for name, value in step["with"].items()}
        path = Path(given["path"])
        cache = self.store / "cache.tar"
        match step["uses"].partition("@")[0]:
            case "actions/cache/save" if path.exists():
                subprocess.run(["tar", "--posix", "-cPf", cache, path], check=True)
            case "actions/cache/restore" if cache.exists():
                assert given["key"].startswith(given["restore-keys"])
                subprocess.run(["tar", "-xPf", cache], check=True)
            case "actions/upload-artifact":
                shutil.rmtree(self.store / given["name"], ignore_errors=True)
                shutil.copytree(path, self.store / given["name"])
            case "actions/download-artifact":
                shutil.copytree(self.store / given["name"], path)

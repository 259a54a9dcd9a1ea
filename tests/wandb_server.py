"""A stand-in for W&B's server on loopback, which keeps each run's history."""

import gzip
import json
import re
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] else body)
        if self.path == "/graphql":
            self.answer({"data": self.server.graphql(request["query"], request.get("variables"))})
        elif self.server.refuses_rows:
            self.send_error(403)
        else:
            self.server.stream(self.path.split("/")[-2], request.get("files") or {})
            self.answer({})

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.answer({})

    def answer(self, value):
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.refuses_rows = False
        self.histories, self.summaries, self.settings = defaultdict(list), {}, {}

    def stream(self, run, files):
        """Appends whatever the offset, so that a row which is sent twice shows twice."""
        if history := files.get("wandb-history.jsonl"):
            self.histories[run] += map(json.loads, history["content"])
        if summary := files.get("wandb-summary.json"):
            self.summaries[run] = json.loads(summary["content"][-1])

    def graphql(self, query, variables):
        operation = re.search(r"(?:query|mutation) (\w+)", query)[1]
        if operation == "UpsertBucket":
            name = variables["name"]
            self.settings.setdefault(name, variables)
            project = {"name": variables["project"], "entity": {"name": "team"}}
            return {"upsertBucket": {"bucket": {"id": name, "name": name, "project": project}}}
        if operation == "RunResumeStatus":
            return {"model": {"bucket": self.status(variables["name"])}}
        if operation == "CreateRunFiles":
            files = [{"name": name, "uploadUrl": f"{self.url}/file"} for name in variables["files"]]
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
        if operation == "CreateArtifact":  # as if it were there already
            artifact = {"id": "1", "state": "COMMITTED", "artifactSequence": {}}
            return {"createArtifact": {"artifact": artifact}}
        if operation == "ArtifactType":
            return {"project": {"artifact": None}}
        if operation in ("Run", "RunHistoryKeys", "RunParquetHistory", "HistoryPage"):
            return {"project": {"run": self.run(**variables)}}
        if "viewer" in query:
            return {"viewer": {"id": "1", "entity": "team", "username": "user", "flags": "{}"}}
        return {}

    def run(self, name=None, run=None, runName=None, minStep=0, maxStep=10**9, **_):  # noqa: N803
        rows = self.histories[name := name or run or runName]
        return self.status(name) | {
            "projectId": "1",
            "state": "running",
            "historyKeys": {"lastStep": rows[-1]["_step"] if rows else -1},
            "parquetHistory": {"parquetUrls": [], "liveData": rows},
            "history": [json.dumps(row) for row in rows if minStep <= row["_step"] < maxStep],
        }

    def status(self, run):
        if run not in self.settings:
            return None
        rows = self.histories[run]
        return {
            "id": run,
            "name": run,
            "config": "{}",
            "wandbConfig": '{"t": 1}',
            "summaryMetrics": json.dumps(self.summaries.get(run, {})),
            "historyLineCount": len(rows),
            "historyTail": json.dumps(list(map(json.dumps, rows[-1:]))),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
        }


@contextmanager
def serving():
    with Server() as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

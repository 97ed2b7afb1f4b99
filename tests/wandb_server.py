"""A stand-in for a W&B server on loopback: enough of it to start, resume and sync a run."""

import gzip
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class WandbServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status = 200  # set another to refuse every request
        self.received = []  # the first line and the body of each request
        self.runs = {}  # what each run was created with, by id
        self.history = {}  # rows by run id; like W&B, it writes lines at the offset that it is told
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients that give up are part of the tests."""

    def answer(self, path, request):
        if path.endswith("/file_stream"):
            if chunk := request.get("files", {}).get("wandb-history.jsonl"):
                rows = self.history.setdefault(path.split("/")[-2], [])
                rows[chunk["offset"] :] = map(json.loads, chunk["content"])
            return {}
        query, variables = request.get("query", ""), request.get("variables") or {}
        if "upsertBucket" in query:
            run = self.runs.setdefault(variables["name"], variables)
            project = {"name": run["project"], "entity": {"name": "team"}}
            bucket = {"id": run["name"], "name": run["name"], "project": project}
            return {"data": {"upsertBucket": {"bucket": bucket}}}
        if "RunResumeStatus" in query and (rows := self.history.get(variables["name"])):
            bucket = {
                "id": variables["name"],
                "name": variables["name"],
                "historyLineCount": len(rows),
                "eventsLineCount": 0,
                "logLineCount": 0,
                "historyTail": json.dumps([json.dumps(rows[-1])]),
                "eventsTail": "[]",
                "summaryMetrics": "{}",
                "config": "{}",
                "wandbConfig": '{"t": 1}',
            }
            return {"data": {"model": {"bucket": bucket}}}
        if "createRunFiles" in query:
            uploads = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in variables["files"]]
            return {"data": {"createRunFiles": {"runID": "run", "uploadHeaders": [], "files": uploads}}}
        return {"data": {}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        self.server.received.append(f"{self.requestline}\n{body.decode('latin-1')}")
        is_json = self.command == "POST" and body.startswith(b"{") and self.server.status == 200
        reply = json.dumps(self.server.answer(self.path, json.loads(body)) if is_json else {}).encode()
        self.send_response(self.server.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_CONNECT = do_POST

    def log_message(self, *args):
        pass

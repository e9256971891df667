"""A loopback server that answers what the real gh asks about pull requests."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPOSITORY = "http://github.localhost/owner/project"


class FakeGitHub(ThreadingHTTPServer):
    """gh reaches it as a proxy, so no request can go anywhere else. `tip_of` gives a pushed branch's commit."""

    def __init__(self, tip_of):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tip_of, self.pulls, self.has_classic_projects = tip_of, [], True
        proxy = f"http://127.0.0.1:{self.server_port}"
        self.env = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "GH_HOST": "github.localhost"}
        self.env |= dict.fromkeys(("GH_TOKEN", "GH_ENTERPRISE_TOKEN"), "made-up-token-1234")
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, query, variables):
        given = variables.get("input", {})
        if "projectCards" in query and not self.has_classic_projects:
            return {"errors": [{"message": "Projects (classic) is being deprecated"}]}
        if "PullRequestProjectItems" in query:
            return {"data": {}}
        if "createPullRequest" in query:
            number = len(self.pulls) + 1
            pull = {"id": str(number), "number": number, "url": f"{REPOSITORY}/pull/{number}", "state": "OPEN"}
            self.pulls.append(pull | given | {"isDraft": given.get("draft", False)})
            return {"data": {"createPullRequest": {"pullRequest": pull}}}
        if "pullRequestId" in given:
            pull = self.pulls[int(given["pullRequestId"]) - 1]
            pull.update(given if "body" in given else {"isDraft": "convertPullRequestToDraft" in query})
            return {"data": {}}
        if "pr_number" in variables:
            return {"data": {"repository": {"pullRequest": self._shown(self.pulls[variables["pr_number"] - 1])}}}
        if head := variables.get("headBranch") or variables.get("headRefName"):
            states = variables.get("state") or variables.get("states") or ["OPEN", "CLOSED", "MERGED"]
            nodes = [
                self._shown(pull) for pull in self.pulls if pull["headRefName"] == head and pull["state"] in states
            ]
            return {"data": {"repository": {"pullRequests": {"totalCount": len(nodes), "nodes": nodes}}}}
        assert re.search(r"RepositoryInfo|RepositoryNetwork", query), query
        repository = {"id": "R", "name": "project", "owner": {"login": "owner"}, "defaultBranchRef": {"name": "main"}}
        return {"data": {"repository" if "RepositoryInfo" in query else "repo_000": repository}}

    def _shown(self, pull):
        return {"headRefOid": self.tip_of(pull["headRefName"]), **pull}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self._request()
        self._send(self.server.answer(request["query"], request.get("variables") or {}))

    def do_PATCH(self):
        self.server.pulls[int(self.path.split("/repos/owner/project/pulls/")[1]) - 1].update(self._request())
        self._send({})

    def _request(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def _send(self, answer):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass

"""A stand-in for an OpenAI-compatible server, on loopback, whose replies a test writes in advance."""

import itertools
import json
import threading
from collections import defaultdict
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.harness.provider_rules import chat_complaint, signature

PATIENCE = 60  # seconds after which a test that waits has hung


@dataclass(frozen=True)
class Turn:
    """One reply. Turns add up: `write(...) + done()` makes two calls in one reply."""

    calls: tuple = ()
    text: str | None = None
    cut_off: bool = False
    ending: str | None = None  # the finish_reason, if not the usual one
    status: int = 200
    headers: dict = field(default_factory=dict)
    gate: threading.Event | None = None  # the reply is held back until this is set

    def __add__(self, other):
        return replace(self, calls=self.calls + other.calls)


def call(tool, **arguments):
    return Turn(calls=((tool, json.dumps(arguments)),))


def write(path, content="x"):
    return call("write_file", path=path, content=content)


def command(line):
    return call("run_command", command=line)


def done(*paths, message="All done.", **more):
    return call("report", status="Done", message=message, output_artifact_paths=paths, **more)


def give_up(message="No luck.", **more):
    return call("report", status="Failed", message=message, **more)


def question(text):
    return call("report", status="NeedsClarification", message="I need to know.", clarification_question=text)


def plan(*tasks, summary="Step by step."):
    """Each task is a dict, or just its id."""
    tasks = [{"id": task} if isinstance(task, str) else task for task in tasks]
    return call(
        "submit_plan", summary=summary, tasks=[{"expert": "developer", "goal": f"Do {t['id']}.", **t} for t in tasks]
    )


def held(turn, gate=None):
    """With no gate, the reply never comes."""
    return replace(turn, gate=gate or threading.Event())


@dataclass(frozen=True)
class Heard:
    task: str
    role: str
    body: dict

    @property
    def text(self):
        return "\n".join(f"{m.get('content') or ''}{m.get('tool_calls') or ''}" for m in self.body["messages"])

    @property
    def last(self):
        return self.body["messages"][-1]["content"]

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def tokens(self):
        return len(json.dumps(self.body["messages"])) // 4


class FakeModel(ThreadingHTTPServer):
    """`on(key, *turns)` sets the replies for a task id, a role or "*".

    Each task goes through them in order and then repeats the last. A turn may be a function of what was heard.
    """

    daemon_threads, block_on_close, request_queue_size = True, False, 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.complaints = []  # about requests that broke a provider's rule; those are not in `requests`
        self.stopping = threading.Event()
        self._scripts = {}
        self._news = threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def on(self, key, *turns):
        self._scripts[key] = defaultdict(lambda: itertools.chain(turns, itertools.repeat(turns[-1])))

    def reset(self):
        self.requests.clear()
        self._scripts.clear()

    def heard(self, key):
        return [request for request in self.requests if key in (request.task, request.role, "*")]

    @property
    def roles(self):
        """Who asked, in order, with repeats by one task and role left out."""
        return [role for (_, role), _ in itertools.groupby((heard.task, heard.role) for heard in self.requests)]

    def wait(self, key, count=1):
        with self._news:
            assert self._news.wait_for(lambda: len(self.heard(key)) >= count, PATIENCE), (
                f"{key} did not ask {count} times"
            )

    def reply_to(self, heard):
        with self._news:
            self.requests.append(heard)
            self._news.notify_all()
            script = next((self._scripts[key] for key in (heard.task, heard.role, "*") if key in self._scripts), None)
            turn = (
                Turn(status=400, text=f"nothing is scripted for {heard.role}")
                if script is None
                else next(script[heard.task])
            )
        turn = turn(heard) if callable(turn) else turn
        while turn.gate and not turn.gate.wait(0.02) and not self.stopping.is_set():
            pass
        return turn

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Tests kill clients in mid-request."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1
    call_numbers = itertools.count()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        heard = Heard(unquote(self.headers["X-Rooroo-Task"] or ""), self.headers["X-Rooroo-Role"], body)
        if complaint := chat_complaint(body):
            self.server.complaints.append(complaint)
        turn = Turn(status=400, text=complaint) if complaint else self.server.reply_to(heard)
        if turn.status != 200:
            return self._send(turn, "application/json", json.dumps({"error": {"message": turn.text or "refused"}}))
        calls = [
            {
                "index": n,
                "id": f"c{next(self.call_numbers)}",
                "type": "function",
                "function": {"name": name, "arguments": text},
            }
            for n, (name, text) in enumerate(turn.calls)
        ]
        delta = {"role": "assistant", "content": turn.text, **({"tool_calls": calls} if calls else {})}
        delta["signature"] = signature(body.get("tools"), body["messages"])
        ending = turn.ending or ("length" if turn.cut_off else "tool_calls" if calls else "stop")
        usage = {"prompt_tokens": heard.tokens, "completion_tokens": 10, "total_tokens": heard.tokens + 10}
        if heard.role is None and not body.get("stream"):  # a peer
            whole = {"choices": [{"index": 0, "message": delta, "finish_reason": ending}], "usage": usage}
            return self._send(turn, "application/json", json.dumps({"id": "fake", "model": body["model"], **whole}))
        chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}, {"choices": [], "usage": usage}]
        events = [json.dumps({"id": "fake", "model": body["model"], **chunk}) for chunk in chunks]
        return self._send(turn, "text/event-stream", "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]))

    def _send(self, turn, kind, text):
        self.send_response(turn.status)
        for header in {"Content-Type": kind, "Content-Length": str(len(text.encode())), **turn.headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass

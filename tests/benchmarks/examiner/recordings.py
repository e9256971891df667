"""What models replied, in one file of recordings/ for each case, and how a missing reply is fetched."""

import json
import sys
from pathlib import Path
from urllib.request import Request, urlopen

from filelock import FileLock

from experts import disk
from tests.harness.model import Turn

FOLDER = Path(__file__).with_name("recordings")
AUTHOR_TOKENS = "author tokens"


class Recording:
    """Each conversation's replies, in order. Several processes may add to one case at once."""

    def __init__(self, name, locks):
        self._path, self._lock = FOLDER / f"{name}.json", FileLock(locks / f"{name}.lock")

    def read(self):
        return json.loads(self._path.read_bytes()) if self._path.exists() else {}

    def save(self, key, value):
        with self._lock:
            entries = sorted((self.read() | {key: value}).items())
            lines = (f"{_compact(key)}:{_compact(value)}" for key, value in entries)
            FOLDER.mkdir(exist_ok=True)
            disk.replace(self._path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


class Conversation:
    """Replays one role's replies. `ask` gets those that are not recorded yet, if it is given."""

    def __init__(self, recording, key, base, ask=None):
        self._recording, self._key, self._ask = recording, key, ask
        self._places = {"<scratch>": str(base), "<python>": sys.prefix}  # these differ from run to run
        self._replies = recording.read().get(key, [])
        self.played, self.tokens, self.problem = [], 0, ""

    def __call__(self, heard):
        if len(self.played) == len(self._replies) and not self._fetch(heard):
            return Turn(status=400, text=self.problem)
        reply = self._replies[len(self.played)]
        self.played.append(reply)
        reply = _replaced(reply, self._places.items())
        self.tokens += tokens(heard.body, reply)
        calls = tuple((tool, json.dumps(arguments)) for tool, arguments in reply.get("calls", []))
        return Turn(calls=calls, text=reply.get("text"))

    def _fetch(self, heard):
        if self.problem or not self._ask:
            self.problem = self.problem or f"a reply of '{self._key}' is not recorded"
            return False
        try:
            reply = self._ask(heard)
        except (OSError, ValueError) as error:
            self.problem = f"the server gave no usable reply for '{self._key}': {error}"
            return False
        self._replies.append(_replaced(reply, ((place, name) for name, place in self._places.items())))
        if self._key:
            self._recording.save(self._key, self._replies)
        return True

    def fault(self):
        """Why the run was not the one that was recorded, if so."""
        is_cut_short = len(self.played) < len(self._replies)
        return self.problem or (f"replies of '{self._key}' were left over" if is_cut_short else "")


def ask_server(url, model, heard):
    """One request, with no time limit and no retry, since the model may take many minutes."""
    body = {"model": model, "messages": _messages(heard.body), "tools": heard.body["tools"]}
    headers = {"Content-Type": "application/json", "X-Rooroo-Role": heard.role, "X-Rooroo-Task": heard.task}
    with urlopen(Request(f"{url.rstrip('/')}/chat/completions", json.dumps(body).encode(), headers)) as response:
        message = json.load(response)["choices"][0]["message"]
    functions = [call["function"] for call in message.get("tool_calls") or []]
    reply = {"text": message.get("content"), "calls": [[f["name"], json.loads(f["arguments"])] for f in functions]}
    return {key: value for key, value in reply.items() if value}


def tokens(body, reply):
    """Of the whole request and its reply, at four characters each. Nothing is taken off for caching."""
    return len(_compact([_messages(body), body["tools"], reply])) // 4


def _messages(body):
    """Without the mark that the loopback server puts on its own replies."""
    return [{key: value for key, value in message.items() if key != "signature"} for message in body["messages"]]


def _replaced(reply, pairs):
    text = _compact(reply)
    for old, new in pairs:
        text = text.replace(old, new)
    return json.loads(text)


def _compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

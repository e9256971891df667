"""A small ACP agent. Each prompt plays the next turn of ~/.fake/script.json, and is logged in ~/.fake/log.jsonl."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

HOME = Path.home() / ".fake"
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]


def send(stream=sys.stdout, **message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=stream, flush=True)


def log(**entry):
    with (HOME / "log.jsonl").open("a") as file:
        print(json.dumps(entry), file=file)


class Turn:
    """Each action of a turn is a method's name and its arguments."""

    def __init__(self, session, server, prompt):
        self.prompt = prompt
        self.session, self.server, self.answer = session, server, {"result": {"stopReason": "end_turn"}}

    def update(self, kind, fields):
        send(method="session/update", params={"sessionId": self.session, "update": {"sessionUpdate": kind, **fields}})

    def say(self, text):
        self.update("agent_message_chunk", {"content": {"type": "text", "text": text}})

    def unasked(self, command):
        ran = subprocess.run(command, shell=True, capture_output=True, text=True, start_new_session=True)
        log(output=ran.stdout + ran.stderr)

    def ask(self, fields, command):
        call = {"toolCallId": os.urandom(4).hex()}
        self.update("tool_call", {**call, "title": "A tool", **fields})
        params = {"sessionId": self.session, "toolCall": call, "options": OPTIONS}
        send(id="permission", method="session/request_permission", params=params)
        choice = json.loads(sys.stdin.readline())["result"]["outcome"].get("optionId")
        log(choice=choice)
        if choice == "allow_once":
            self.unasked(command)
        self.update("tool_call_update", {**call, "status": "completed" if choice == "allow_once" else "failed"})

    def tool(self, name, arguments):
        argv = [self.server["command"], *self.server["args"]]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as relay:
            send(relay.stdin, id=1, method="tools/call", params={"name": name, "arguments": arguments})
            log(result=json.loads(relay.stdout.readline())["result"])

    def write_in(self, folder_pattern, name):
        self.tool("write_file", {"path": re.search(folder_pattern, self.prompt)[1] + name, "content": "Notes."})

    def end(self, answer):
        self.answer = answer

    def until_cancelled(self):
        log(cancelled=json.loads(sys.stdin.readline())["method"] == "session/cancel")
        self.answer = {"result": {"stopReason": "cancelled"}}

    def crash(self):
        sys.exit("out of memory")


def main():
    for line in sys.stdin:
        request = json.loads(line)
        method, params, answer = request.get("method"), request.get("params"), {"result": {}}
        if method == "initialize":
            can = {"sessionCapabilities": {"resume": {}}} if "--resumes" in sys.argv else {}
            answer = {"result": {"protocolVersion": 1, "agentCapabilities": can}}
        elif method in ("session/new", "session/resume"):
            server, answer = params["mcpServers"][0], {"result": {"sessionId": os.urandom(4).hex()}}
            os.chdir(params["cwd"])
            log(opened=method)
        elif method == "session/prompt":
            turns = json.loads((HOME / "script.json").read_text())
            (HOME / "script.json").write_text(json.dumps(turns[1:] or turns))
            prompt = params["prompt"][0]["text"]
            log(prompt=prompt)
            turn = Turn(params["sessionId"], server, prompt)
            for action, *arguments in turns[0]:
                getattr(turn, action)(*arguments)
            answer = turn.answer
        if method and "id" in request:
            send(id=request["id"], **answer)
        if method == "session/new" and "--deaf" in sys.argv:
            time.sleep(600)


if __name__ == "__main__":
    main()

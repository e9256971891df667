"""Runs `rooroo serve`: the engine, its HTTP interface, and what is printed and delivered after each of its runs."""

import asyncio
import sys
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from secrets import token_hex

from experts import secrets
from experts.errors import UserError
from experts.folders import private_folder
from navigator.cli.display.deliveries import as_json_fields, print_deliveries
from navigator.cli.display.output import ignoring_closed, note, say_json, warn
from navigator.cli.display.progress import JsonLines, PlainLines
from navigator.cli.display.summary import tally
from navigator.cli.options import Invocation
from navigator.cli.signals import interrupting
from navigator.cluster.connect import cluster_executor
from navigator.config.loader import PROJECT_FILE, load_config
from navigator.delivery.notices import Notices
from navigator.delivery.pull_requests import Delivery, PullRequests
from navigator.delivery.wanted import with_pr
from navigator.engine.context import RunRequest
from navigator.engine.engine import Engine
from navigator.engine.service import Service
from navigator.servers import http
from navigator.store.watched import load_watched
from navigator.tasks import events
from navigator.tasks.summary import Summary
from navigator.watch.watcher import Watcher
from navigator.workspace.isolation import workspace_key


async def serve(call: Invocation, port: int, label: str | None) -> int:
    config, root = call.config, call.root
    output = Path("/dev/stdout").resolve()
    if config.settings.json_output and output.is_file() and output.is_relative_to(root.resolve()):
        raise UserError(f"The output has the token, which experts could read in {output}. Send it out of the project.")
    watcher = None if label is None else Watcher(root, config.settings, label)
    if config.settings.pr:
        PullRequests(root, config, warn).prepare(call.board(lenient=True))
    notices = Notices(root, config)
    listener = notices.wrap(JsonLines() if config.settings.json_output else PlainLines())
    request = RunRequest(batch=True, serves=True, flags=call.setting_flags)
    async with Engine(root, config, listener, cluster_executor) as engine:
        service, token = Service(engine, request, partial(load_config, root, call.setting_flags)), token_hex(24)
        secrets.keep("ROOROO_SERVE_TOKEN", token)
        with interrupting(engine):
            async with http.listening(http.build_app(engine, token), port) as address:
                _announce(engine, address, token)
                async with watcher.watching(engine) if watcher else nullcontext():
                    await service.work(partial(_after_run, engine, notices, bool(watcher)))
    warn(*notices.finish(None))
    assert engine.signal
    return engine.signal


def _announce(engine: Engine, address: str, token: str) -> None:
    """Only a terminal, or a program that asked for JSON, gets the token: other output is often a log."""
    logged, link = events.write(engine.events.activity, events.Serving(address)), f"{address}?token={token}"
    with ignoring_closed(sys.stdout):
        if engine.config.settings.json_output:
            is_asked = not engine.config.sources["json"].startswith(PROJECT_FILE)
            details = {"url": link, "token": token} if is_asked else {"url": address, "file": _keep_link(engine, link)}
            print(replace(logged, details=details).to_json())
        elif sys.stdout.isatty():
            print(f"Serving {engine.layout.root} at {link}")
        else:
            print(f"Serving {engine.layout.root} at {address}. Its link is in {_keep_link(engine, link)}")


def _keep_link(engine: Engine, link: str) -> str:
    """In a folder that neither other users nor sandboxed commands can read."""
    try:
        file = private_folder("state") / f"{workspace_key(engine.layout.root)}.link"
        file.write_text(f"{link}\n")
    except OSError as error:
        raise UserError(f"Cannot save the page's link: {error}. Set XDG_STATE_HOME, or give --json.") from None
    return str(file)


async def _after_run(engine: Engine, notices: Notices, is_watching: bool, summary: Summary) -> None:
    """What `batch` does at its end."""
    config, deliveries = engine.config, list[Delivery]()
    watched = load_watched(engine.layout) if is_watching else []
    others = [task for task in summary.tasks if not any(record.delivers(task) for record in watched)]
    if tasks := with_pr(engine.layout, config, others):
        board = await engine.snapshot()
        pull_requests = PullRequests(engine.layout.root, config, warn)
        deliveries = await asyncio.to_thread(pull_requests.deliver, board, board.among(task.id for task in tasks))
    event = summary.as_event() | as_json_fields(deliveries)
    with ignoring_closed(sys.stdout):
        if config.settings.json_output:
            say_json(event)
        else:
            note(f"Tasks: {tally(summary)}")
        print_deliveries(deliveries, errors_only=config.settings.json_output)
    warn(*notices.pass_on(event))

"""The `doctor` and `clean` commands."""

import json
from typing import Annotated, Any

import typer

from experts.errors import UserError
from navigator.cli.display.output import count, label, one_line, say, say_json, say_prose, say_status
from navigator.cli.options import AsJson, Invocation


def doctor(call: Invocation) -> int:
    """Check that a run could start here. Each problem comes with its fix."""
    import asyncio

    return asyncio.run(_report_findings(call))


async def _report_findings(call: Invocation) -> int:
    from navigator.config.loader import KEYS
    from navigator.maintenance.doctor import Doctor

    doctor = Doctor(call.root, call.setting_flags)
    as_json = doctor.config.settings.json_output if doctor.config else call.flags.get("json")
    if as_json:
        findings = [vars(finding) async for finding in doctor.findings()]
        say_json({"exit_code": doctor.exit_code, "checks": findings, "settings": doctor.settings()})
        return doctor.exit_code
    if doctor.config:
        _print_settings(doctor.settings())
    else:
        say_prose(f"The settings are: {', '.join(KEYS)}\n", rest="  ")
    async for finding in doctor.findings():
        say_status(finding.status, f"{finding.name}: {finding.text}" + (f"\nFix: {finding.fix}" if finding.fix else ""))
    say("\nA run could not start here." if doctor.exit_code else "\nA run can start here.")
    return doctor.exit_code


def _print_settings(settings: dict[str, dict[str, Any]]) -> None:
    say("Settings")
    defaults, unset = [], []
    for key, setting in settings.items():
        value = json.dumps(setting["value"], ensure_ascii=False)
        if setting["source"] != "default":
            say_prose(f"{key} = {value}  ({setting['source']})", "  ", "    ")
        elif setting["value"] in (None, [], {}):
            unset.append(key)
        else:
            defaults.append(f"{key}={value}".replace('"', ""))
    say_prose(f"By default: {', '.join(defaults)}", "  ", "    ")
    say_prose(f"Not set: {', '.join(unset)}\n", "  ", "    ")


def clean(
    call: Invocation,
    older_than: Annotated[
        str, typer.Option("--older-than", metavar="AGE", help="How long ago a task must have ended: 12h, 7d, 2w or 0.")
    ] = "30d",
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="Only say what would be removed.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove old transcripts and leftover worktrees. Never unlanded work."""
    import asyncio

    from navigator.config.settings import seconds_in
    from navigator.maintenance.clean import clean as clean_workspace

    seconds = 0 if older_than.strip() == "0" else seconds_in(older_than)
    if seconds is None:
        raise UserError(f"--older-than should be an age such as 12h, 7d, 2w or 0, not {one_line(older_than, 40)!r}.")
    cleaned = asyncio.run(clean_workspace(call.board(lenient=True), call.bank, seconds, dry_run))
    if as_json:
        return say_json({"dry_run": dry_run, **vars(cleaned)})
    verb = "Would remove" if dry_run else "Removed"
    for line in cleaned.notes:
        say_prose(line)
    if cleaned.transcripts:
        size = f"{cleaned.size / 1e6:.1f} MB" if cleaned.size >= 1e6 else f"{max(cleaned.size // 1000, 1)} KB"
        names = one_line(", ".join(map(label, cleaned.transcripts)), 400)
        say_prose(f"{verb} the transcripts of {count(len(cleaned.transcripts), 'task')} ({size}): {names}")
    elif not cleaned.notes:
        say("Nothing to remove.")
    if cleaned.too_young:
        say_prose(f"Kept {count(cleaned.too_young, 'transcript')} newer than {older_than}; see --older-than.")
    return None

"""The `doctor` and `clean` commands."""

from typing import TYPE_CHECKING, Annotated

import typer

from experts.errors import UserError
from navigator.cli.display.output import count, label, one_line, say, say_json, say_prose, say_status
from navigator.cli.options import AsJson, Invocation

if TYPE_CHECKING:
    from navigator.maintenance.doctor import Doctor


def run_doctor(call: Invocation) -> int:
    """Check that a run could start here. Each problem comes with its fix."""
    import asyncio

    from navigator.maintenance.doctor import Doctor

    doctor = Doctor(call.root, {key: value for key, value in call.flags.items() if key != "workspace"})
    as_json = doctor.config.settings.json_output if doctor.config else call.flags.get("json")
    return asyncio.run(_print_json(doctor) if as_json else _print_findings(doctor))


async def _print_json(doctor: "Doctor") -> int:
    from dataclasses import asdict

    findings = [asdict(finding) async for finding in doctor.findings()]
    say_json({"exit_code": doctor.exit_code, "checks": findings, "settings": doctor.settings()})
    return doctor.exit_code


async def _print_findings(doctor: "Doctor") -> int:
    import json

    settings = doctor.settings()
    shown = {key: f"{key} = {json.dumps(setting['value'], ensure_ascii=False)}" for key, setting in settings.items()}
    if settings:
        say("Settings")
        defaults = [key for key, setting in settings.items() if setting["source"] == "default"]
        for key, setting in settings.items():
            if key not in defaults:
                say_prose(f"{shown[key]}  ({setting['source']})", "  ", "    ")
        unset = [key for key in defaults if settings[key]["value"] in (None, [], {})]
        at_default = (shown[key].replace(" = ", "=").replace('"', "") for key in defaults if key not in unset)
        say_prose(f"By default: {', '.join(at_default)}", "  ", "    ")
        say_prose(f"Not set: {', '.join(unset)}\n", "  ", "    ")
    else:
        say_prose(f"The settings are: {', '.join(doctor.setting_names)}\n", rest="  ")
    async for finding in doctor.findings():
        say_status(finding.status, f"{finding.name}: {finding.text}" + (f"\nFix: {finding.fix}" if finding.fix else ""))
    say("\nA run could not start here." if doctor.exit_code else "\nA run can start here.")
    return doctor.exit_code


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
    from dataclasses import asdict

    from navigator.config.settings import seconds_in
    from navigator.maintenance.clean import clean as clean_workspace

    seconds = 0 if older_than.strip() == "0" else seconds_in(older_than)
    if seconds is None:
        raise UserError(f"--older-than should be an age such as 12h, 7d, 2w or 0, not {one_line(older_than, 40)!r}.")
    cleaned = asyncio.run(clean_workspace(call.board(lenient=True), seconds, dry_run))
    if as_json:
        return say_json({"dry_run": dry_run, **asdict(cleaned)})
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

"""A run as it happens, as plain lines or as JSON."""

from navigator.cli.output import note, one_line
from navigator.store.activity import Event


class JsonLines:
    def show(self, event: Event) -> None:
        print(event.to_json(), flush=True)
        if event.event_type in ("RUN_STARTED", "WARNING", "MEMORY_UPDATING"):
            note(line_for(event) or "")

    def stream(self, task_id: str, text: str) -> None:
        """Only whole events are printed."""


class PlainLines:
    def show(self, event: Event) -> None:
        if line := line_for(event):
            note(line)

    def stream(self, task_id: str, text: str) -> None:
        """Only whole events are printed."""


def line_for(event: Event) -> str | None:
    details = event.details
    if event.event_type == "RUN_STARTED":
        where = "worktrees" if details["isolation"] == "worktree" else "in place"
        jobs = f", {details['jobs']} jobs" if details["jobs"] > 1 else ""
        bank = "ACTIVE" if details["memory_bank"] else "INACTIVE"
        return (
            f"Workspace: {details['workspace']}\nModel: {details['model']}\n"
            f"Isolation: {where}{jobs}\n[MEMORY BANK: {bank}]"
        )
    if event.event_type == "MEMORY_UPDATING":
        return "[MEMORY BANK: UPDATING]"
    text = action_of(event)
    return f"[{short(event.task_id)}] {text}" if text and event.task_id else text


def action_of(event: Event) -> str | None:
    """What happened, in a few words."""
    details, role = event.details, event.agent_slug

    def brief(key: str, width: int = 100) -> str:
        return one_line(str(details.get(key) or ""), width)

    match event.event_type:
        case "NOTICE":
            return str(details["message"])
        case "WARNING":
            return f"Warning: {details['message']}"
        case "TASK_STARTED":
            return f"{role} {'continues' if details['resumed'] else 'starts'}: {brief('goal')}"
        case "TASK_REASSIGNED":
            return f"passed to {role}"
        case "TOOL_CALLED":
            return f"{brief('tool')} {brief('subject')}"
        case "CHECK_STARTED":
            return f"checking: {brief('command')}"
        case "CHECK_PASSED":
            return "check passed"
        case "REPORT_REFUSED":
            return f"sent back: {brief('message', 160)}"
        case "CONFLICT_FOUND":
            return f"sent back: conflicts in {one_line(', '.join(details['paths']))}"
        case "CONTEXT_HANDED_OFF":
            return f"handed off to a fresh context: {details['path']}"
        case "IDEA_SAVED":
            return f"saved {details['path']}; `rooroo run --file` takes it as a goal"
        case "WORK_PASSED_ON":
            return f"passed on to {details['next_role']}" + (f" ({details['trigger']})" if details["trigger"] else "")
        case "TASK_WAITING":
            return "waiting for you"
        case "TASK_DONE":
            return "done" + (f", landed as {details['commit'][:8]}" if details["commit"] else "")
        case "TASK_FAILED":
            return f"failed: {brief('message', 160)}"
        case "TASK_CANCELLED":
            return "cancelled"
    return None


def short(task_id: str) -> str:
    """A generated id's random end, which the commands accept in its place."""
    return task_id.rpartition("_")[2] if task_id.startswith("ROO#") and len(task_id) > 20 else task_id

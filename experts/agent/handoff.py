"""Decides when a context is too full, and writes the handoff if the model cannot."""

from experts.agent.conversation import Conversation
from experts.envelope import Handoff
from experts.steps import Step
from experts.text import clip, printable

SAFE_SHARE = 0.7  # of the model's window; the rest is for one more result and the handoff itself
USUAL_SHARE = 0.6
LEAST_USUAL = 50_000  # tokens; also the limit where the window is unknown


def is_due(conversation: Conversation, handoff_tokens: int | None, window: int | None) -> bool:
    handoff_tokens = handoff_tokens or max(LEAST_USUAL, int((window or 0) * USUAL_SHARE))
    limit = min(handoff_tokens, int(window * SAFE_SHARE)) if window else handoff_tokens
    opening = conversation.opening_tokens
    # A fresh context starts as large as this one did, so a handoff helps only after some growth.
    return opening is not None and conversation.tokens >= max(limit, opening + limit // 4)


def from_transcript(steps: list[Step]) -> Handoff:
    calls, edits, call, is_edit = [], {}, "", False
    for step in steps:
        if step.kind == "call":
            call, is_edit = f"{step.tool} {step.text}", step.effect == "edit"
        elif step.kind == "result" and step.call_id:
            calls.append(f"- {call}{' (failed)' if step.failed else ''}")
            if step.edited and is_edit:
                edits[f"- {call}"] = True
    earlier = [step.arguments for step in steps if step.kind == "outcome" and step.tool == "handoff"]
    said = [str(step.message["content"]) for step in steps if step.kind == "reply" and step.message.get("content")]
    refused = [step.text for step in steps if step.kind in ("refusal", "note")]
    context = [str(handoff.get("context", "")) for handoff in earlier[-1:]] + said[-2:] + refused[-1:]
    return Handoff(
        status="Written by the engine from the transcript. Edits so far:\n"
        + clip(printable("\n".join(edits)) or "none", 1500),
        remaining="Whatever the briefing asks that the files do not show yet.",
        context=clip(printable("\n\n".join([*context, "The latest calls:\n" + "\n".join(calls[-25:])])), 3000),
        next_step="Look at the files that were changed, a part at a time, and continue.",
    )

"""Phases 0 to 4 as one transition table. No I/O: the runner performs each action and feeds back its event.

Every task has its own place in the table. Events carry no data, because whatever an action learns is on disk before
it returns. That is why a task that was interrupted can enter at START again and arrive where it was.
"""

from enum import Enum, IntEnum, auto


class Phase(IntEnum):
    BRAINSTORM = 0
    TRIAGE = 1
    DISPATCH = 2
    REPORT = 3
    DECIDE = 4


class Event(Enum):
    START = auto()
    # What kind of work the task is.
    TOPIC = auto()
    GOAL = auto()
    WORK = auto()
    # How the expert ended its turn.
    TRIAGED = auto()
    PLANNED = auto()
    DONE = auto()
    ASKED = auto()
    FAILED = auto()
    CONTEXT_FULL = auto()
    # What the engine or the user made of that.
    ACCEPTED = auto()
    REFUSED = auto()
    ANSWERED = auto()
    HANDED_OFF = auto()
    REASSIGNED = auto()
    LANDED = auto()
    DROPPED = auto()
    PARKED = auto()
    ENDED = auto()


class Action(Enum):
    BEGIN = auto()
    CONSULT = auto()
    HAND_OFF = auto()
    ASK = auto()
    SAVE_IDEA = auto()
    ROUTE = auto()
    REVIEW_PLAN = auto()
    INSPECT = auto()
    LAND = auto()
    FINISH = auto()
    FAIL = auto()
    CANCEL = auto()
    OFFER_CHOICES = auto()
    REST = auto()


_P, _E, _A = Phase, Event, Action

TABLE: dict[Phase, dict[Event, tuple[Phase, Action]]] = {
    _P.BRAINSTORM: {
        _E.ASKED: (_P.BRAINSTORM, _A.ASK),
        _E.ANSWERED: (_P.BRAINSTORM, _A.CONSULT),
        _E.CONTEXT_FULL: (_P.BRAINSTORM, _A.HAND_OFF),
        _E.HANDED_OFF: (_P.BRAINSTORM, _A.CONSULT),
        _E.DONE: (_P.BRAINSTORM, _A.SAVE_IDEA),
        _E.REFUSED: (_P.BRAINSTORM, _A.CONSULT),
        _E.ACCEPTED: (_P.REPORT, _A.INSPECT),
        _E.FAILED: (_P.REPORT, _A.FAIL),
        _E.PARKED: (_P.DECIDE, _A.REST),
    },
    _P.TRIAGE: {
        _E.TRIAGED: (_P.TRIAGE, _A.ROUTE),
        _E.PLANNED: (_P.TRIAGE, _A.REVIEW_PLAN),
        _E.ASKED: (_P.TRIAGE, _A.ASK),
        _E.ANSWERED: (_P.TRIAGE, _A.CONSULT),
        _E.REFUSED: (_P.TRIAGE, _A.CONSULT),
        _E.CONTEXT_FULL: (_P.TRIAGE, _A.HAND_OFF),
        _E.HANDED_OFF: (_P.TRIAGE, _A.CONSULT),
        _E.ACCEPTED: (_P.REPORT, _A.INSPECT),
        _E.DONE: (_P.REPORT, _A.INSPECT),
        _E.FAILED: (_P.REPORT, _A.FAIL),
        _E.REASSIGNED: (_P.DECIDE, _A.BEGIN),
        _E.DROPPED: (_P.DECIDE, _A.CANCEL),
        _E.PARKED: (_P.DECIDE, _A.REST),
    },
    _P.DISPATCH: {
        _E.CONTEXT_FULL: (_P.DISPATCH, _A.HAND_OFF),
        _E.HANDED_OFF: (_P.DISPATCH, _A.CONSULT),
        _E.DONE: (_P.REPORT, _A.INSPECT),
        _E.ASKED: (_P.REPORT, _A.ASK),
        _E.FAILED: (_P.REPORT, _A.FAIL),
    },
    _P.REPORT: {
        _E.ACCEPTED: (_P.REPORT, _A.LAND),
        _E.LANDED: (_P.REPORT, _A.FINISH),
        # BEGIN sends the task back to the phase that its role belongs to.
        _E.ANSWERED: (_P.DECIDE, _A.BEGIN),
        _E.REFUSED: (_P.DECIDE, _A.BEGIN),
        _E.REASSIGNED: (_P.DECIDE, _A.BEGIN),
        _E.PARKED: (_P.DECIDE, _A.REST),
        _E.DROPPED: (_P.DECIDE, _A.CANCEL),
        _E.ENDED: (_P.DECIDE, _A.OFFER_CHOICES),
    },
    _P.DECIDE: {
        _E.START: (_P.DECIDE, _A.BEGIN),
        _E.TOPIC: (_P.BRAINSTORM, _A.CONSULT),
        _E.GOAL: (_P.TRIAGE, _A.CONSULT),
        _E.WORK: (_P.DISPATCH, _A.CONSULT),
        _E.LANDED: (_P.REPORT, _A.FINISH),
        _E.FAILED: (_P.REPORT, _A.FAIL),
        _E.REASSIGNED: (_P.DECIDE, _A.BEGIN),
        _E.PARKED: (_P.DECIDE, _A.REST),
        _E.ENDED: (_P.DECIDE, _A.REST),
    },
}


class ImpossibleEvent(Exception):
    """A bug in the engine: an action gave an event that its phase has no row for."""


def advance(phase: Phase, event: Event) -> tuple[Phase, Action]:
    try:
        return TABLE[phase][event]
    except KeyError:
        raise ImpossibleEvent(f"{event.name} cannot happen in phase {phase.value} ({phase.name})") from None


def diagram() -> str:
    """The table as a Mermaid state diagram."""
    arrows: dict[tuple[Phase, Phase], list[str]] = {}
    for phase, row in TABLE.items():
        for event, (target, action) in row.items():
            arrows.setdefault((phase, target), []).append(f"{event.name} → {action.name}".lower().replace("_", " "))
    lines = ["stateDiagram-v2", *(f"    {phase.name}: {phase.value} {phase.name.title()}" for phase in Phase)]
    lines.append(f"    [*] --> {Phase.DECIDE.name}")
    lines += [f"    {start.name} --> {end.name}: {'<br>'.join(labels)}" for (start, end), labels in arrows.items()]
    return "\n".join(lines)

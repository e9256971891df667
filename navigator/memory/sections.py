"""The bank's five files and their headings."""

from typing import NamedTuple

FOLDER = "memory-bank"
BRIEF = "projectbrief.md"  # compared in lower case
PRODUCT = "productContext.md"
ACTIVE = "activeContext.md"
PROGRESS = "progress.md"
DECISION_LOG = "decisionLog.md"
PATTERNS = "systemPatterns.md"


class Section(NamedTuple):
    title: str
    spellings: str = ""  # a regex for the titles that other tools and people give it


GOAL = Section("Project Goal")
FACTS = Section("Product Facts", "(?:key )?facts")
FOCUS = Section("Current Focus", "(?:current |active )?(?:work )?focus|current (?:goals?|tasks?|work|objectives?)")
CHANGES = Section("Recent Changes", "(?:recent|latest) (?:changes|updates|work)")
QUESTIONS = Section("Open Questions/Issues", r"(?:open )?questions(?:\W+(?:and )?(?:issues|blockers))?|open issues")
NOTES = Section("Working Notes", "notes")
COMPLETED = Section("Completed Tasks", "completed(?: work| items)?|work done|done|what works")
CURRENT = Section("Current Tasks", "in progress|current (?:task|work|status)")
NEXT = Section("Next Steps", "up next|what.s left to build")
STOPPED = Section("Stopped Tasks")
ANSWERS = Section("Answers from the User", "answers")
DECISIONS = Section("Decisions", "(?:key|technical) decisions|decision log")
CODING = Section("Coding Patterns", "patterns|(?:code|design) patterns(?: in use)?|conventions")
ARCHITECTURE = Section("Architectural Patterns", "(?:system )?architecture(?: patterns)?")
TESTING = Section("Testing Patterns", "testing|test patterns")

_OUTLINES = {
    PRODUCT: ("Product Context", GOAL, Section("Key Features"), Section("Overall Architecture")),
    ACTIVE: ("Active Context", FOCUS, CHANGES, QUESTIONS),
    PROGRESS: ("Progress", COMPLETED, CURRENT, NEXT),
    DECISION_LOG: ("Decision Log", ANSWERS, DECISIONS),
    PATTERNS: ("System Patterns", CODING, ARCHITECTURE, TESTING),
}
BLANKS = {
    name: f"# {title}\n" + "".join(f"\n## {section.title}\n" for section in sections)
    for name, (title, *sections) in _OUTLINES.items()
}

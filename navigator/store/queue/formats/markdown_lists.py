"""Task lists in Markdown. Each format's function returns None if the boxes have another shape."""

import re
from dataclasses import replace
from pathlib import PurePath
from textwrap import dedent

from navigator.store.queue.aliases import checklist_id
from navigator.store.queue.formats.checklist import BOX, Box, Checklist
from navigator.store.queue.formats.item import ListItem, TaskList, sections

_SPEC_KIT_ID = re.compile(r"\**(T\d{3,}[a-z]?)\b[*:.]*\s*(.*)")
_NUMBER = re.compile(r"(?:\\?\*\s+)?\**(\d+(?:\.\d+)*[a-z]?)[.):]?\**\s+(.*)")
_OPTIONAL = re.compile(r"\\?\*\s|[\d.]+\*\s")


def markdown_list(checklist: Checklist, path: PurePath) -> TaskList | None:
    boxes = checklist.boxes
    source = (_spec_kit(boxes, path) or _openspec(boxes, path) or _kiro(boxes, path)) if boxes else None
    if source:
        numbering = _SPEC_KIT_ID if source.format == "spec-kit" else _NUMBER
        source.warnings = checklist.skipped([part for box in boxes for part in _parts(box, numbering)])
    return source


def _spec_kit(boxes: list[Box], path: PurePath) -> TaskList | None:
    has_phases = any("phase" in box.heading.lower() for box in boxes)
    numbered = [box for box in boxes if _SPEC_KIT_ID.match(box.text[0])]
    if 2 * len(numbered) < len(boxes) or not (has_phases or path.name.lower() == "tasks.md"):
        return None
    items, step, parallel_under = [], 0, None
    for box, item in _items(boxes, _SPEC_KIT_ID):
        tags = re.match(r"(?:\[\w+\]\s+)*", item.title)[0]  # type: ignore[index]
        item.title = item.title.removeprefix(tags)
        item.notes = sections(("", item.notes), ("Tags", tags))
        is_parallel = "[P]" in tags and "depends on" not in item.title.lower()
        if not is_parallel or parallel_under != box.heading:
            step += 1
        item.step, parallel_under = step, box.heading if is_parallel else None
        if item.open and not _SPEC_KIT_ID.match(box.text[0]):
            item.status = "without an id such as T001"  # the template ends with a checklist about the list itself
        items.append(item)
    beside = ("spec.md", "plan.md", "research.md", "data-model.md", "quickstart.md", "contracts")
    return TaskList("spec-kit", items, "", beside)


def _openspec(boxes: list[Box], path: PurePath) -> TaskList | None:
    numbered = [box for box in boxes if re.match(r"\d+\.\d", box.text[0]) and re.search(r"(^|> )\d+\. ", box.heading)]
    in_its_folder = "openspec" in path.parts and path.name.lower() == "tasks.md"
    if ".kiro" in path.parts or not (in_its_folder or 2 * len(numbered) > len(boxes)):
        return None
    return TaskList("OpenSpec", _outline(boxes), "", ("proposal.md", "design.md", "specs"))


def _kiro(boxes: list[Box], path: PurePath) -> TaskList | None:
    numbered = [box for box in boxes if _NUMBER.match(box.text[0])]
    has_its_marks = any("Implementation Plan" in box.heading or "_Requirements:" in str(box.text) for box in numbered)
    if 2 * len(numbered) <= len(boxes) or not (has_its_marks or path.name.lower() == "tasks.md"):
        return None
    items = _outline(boxes, in_progress="-")
    return TaskList("Kiro", items, "", ("requirements.md", "bugfix.md", "design.md"))


def _outline(boxes: list[Box], in_progress: str | None = None) -> list[ListItem]:
    """Items in file order, where 2.1 is a child of 2."""
    items: list[ListItem] = []
    latest: dict[str, ListItem] = {}
    parents = set[ListItem]()
    for box, item in _items(boxes, _NUMBER):
        item.step = len(items)
        if box.mark == in_progress:
            item.status = ""
        if item.open and _OPTIONAL.match(box.text[0]):
            item.status = "optional"
        if parent := latest.get(item.id.rpartition(".")[0]):
            item.parent = parent.id
            parents.add(parent)
        latest[item.id] = item
        items.append(item)
    for parent in parents:
        parent.is_group = all("_Requirements:" in line for line in parent.description.split("\n") if line.strip())
    return items


def _items(boxes: list[Box], numbering: re.Pattern[str]) -> list[tuple[Box, ListItem]]:
    items = []
    for outer in boxes:
        plain_id = checklist_id(outer.goal)
        for box in _parts(outer, numbering):
            found = numbering.match(box.text[0])
            item = ListItem(
                id=found[1] if found else "item",
                title=found[2] if found else box.text[0],
                description=dedent("\n".join(box.text[1:])).strip(),
                notes=box.context,
                status={"": "", "-": "neither open nor ticked"}.get(box.mark, "done"),
                checklist_ids=[plain_id],
            )
            items.append((box, item))
    return items


def _parts(outer: Box, numbering: re.Pattern[str]) -> list[Box]:
    """The box, and each numbered box that is indented under it. The last has the text below them all."""
    parts = [replace(outer, text=outer.text[:1], below="")]
    for offset, line in enumerate(outer.text[1:], 1):
        inner = BOX.match(line)
        if inner and numbering.match(inner[2]):
            parts.append(Box(outer.line + offset, 0, inner[1], [inner[2]], outer.headings))
        else:
            parts[-1].text.append(line)
    parts[-1].below = outer.below
    return parts

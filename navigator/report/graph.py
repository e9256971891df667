"""Lays the task graph out from top to bottom. Many similar tasks fold into one box, to keep the graph small."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean

from navigator.store.task import Task
from navigator.tasks.board import Board

WIDTH, HEIGHT, GAP, DROP = 232, 46, 14, 30
_FOLD_SIDE_BY_SIDE, _FOLD_IN_A_ROW = 6, 8  # this many or more
_LONGEST_ROUTED = 12  # an edge over more layers than this goes straight


@dataclass(eq=False)
class Box:
    """One task or several folded ones. A box with no tasks reserves room for an edge that crosses its layer."""

    tasks: list[Task]
    status: str = ""
    above: list["Box"] = field(default_factory=list)
    below: list["Box"] = field(default_factory=list)
    follows: list["Box"] = field(default_factory=list)  # `above`, before the layout adds gaps to it
    folded: str = ""
    layer: int = 0
    x: float = 0

    @property
    def width(self) -> int:
        return WIDTH if self.tasks else 0

    @property
    def middle(self) -> float:
        return self.x + self.width / 2

    @property
    def y(self) -> int:
        return self.layer * (HEIGHT + DROP)


@dataclass
class Drawing:
    boxes: list[Box]
    edges: str  # an SVG path
    width: float
    height: int


def draw(board: Board, status: dict[str, str]) -> tuple[list[Drawing], list[Task]]:
    """One drawing for each group of connected tasks, and the tasks that stand alone."""
    boxes = _linked(board, status)
    alone = [box.tasks[0] for box in boxes if not box.above and not box.below]
    boxes = _fold_chains(_fold_siblings([box for box in boxes if box.above or box.below]))
    return [_place(group) for group in _groups(boxes)], alone


def _linked(board: Board, status: dict[str, str]) -> list[Box]:
    """A box for each task, in dependency order. An edge that a longer path implies is left out."""
    earlier: dict[str, list[str]] = {}
    for task in board.tasks.values():
        family = [other.id for other in board.family(task.entry.dependencies)]
        earlier[task.id] = task.entry.dependencies if task.id in family else family
    for task in board.tasks.values():
        for child in task.children:
            earlier[child] = [*earlier.get(child, []), task.id]
    place: dict[str, int] = {}
    boxes: list[Box] = []
    ancestors: list[int] = []  # for each box, a bit mask of the indexes of the boxes that lead to it
    for task_id in _in_order(board, earlier):
        box, reached = Box([board.tasks[task_id]], status[task_id]), 0
        for at in sorted({place[other] for other in earlier[task_id] if other in place}, reverse=True):
            if not reached & (1 << at):
                reached |= ancestors[at] | (1 << at)
                _join(boxes[at], box)
        place[task_id] = len(boxes)
        boxes.append(box)
        ancestors.append(reached)
    return boxes


def _in_order(board: Board, earlier: dict[str, list[str]]) -> Iterator[str]:
    """A topological sort that, unlike graphlib, accepts cycles, so that a broken queue can be drawn."""
    seen: set[str] = set()
    stack = [(task_id, False) for task_id in reversed(board.tasks)]
    while stack:
        task_id, ready = stack.pop()
        if ready:
            yield task_id
        elif task_id in board.tasks and task_id not in seen:
            seen.add(task_id)
            stack += [(task_id, True), *((other, False) for other in earlier[task_id])]


def _fold_siblings(boxes: list[Box]) -> list[Box]:
    alike = defaultdict(list)
    for box in boxes:
        alike[box.status, frozenset(box.above), frozenset(box.below)].append(box)
    gone: set[Box] = set()
    for first, *rest in (group for group in alike.values() if len(group) >= _FOLD_SIDE_BY_SIDE):
        first.tasks += [box.tasks[0] for box in rest]
        first.folded = "side by side"
        gone.update(rest)
    boxes = [box for box in boxes if box not in gone]
    for box in boxes:
        box.above, box.below = ([other for other in side if other not in gone] for side in (box.above, box.below))
    return boxes


def _fold_chains(boxes: list[Box]) -> list[Box]:
    def is_link(box: Box) -> bool:
        return len(box.above) == len(box.below) == 1 and not box.folded

    gone: set[Box] = set()
    for first in boxes:
        if first in gone or not is_link(first):
            continue
        chain = [first]
        while is_link(following := chain[-1].below[0]) and following.status == first.status:
            chain.append(following)
        if len(chain) >= _FOLD_IN_A_ROW:
            first.tasks, first.folded, first.below = [box.tasks[0] for box in chain], "in a row", []
            following.above.remove(chain[-1])
            _join(first, following)
            gone.update(chain[1:])
    return [box for box in boxes if box not in gone]


def _groups(boxes: list[Box]) -> list[list[Box]]:
    leader: dict[Box, Box] = {}
    groups = defaultdict(list)
    for box in boxes:
        stack = [box]
        while stack:
            if (member := stack.pop()) not in leader:
                leader[member] = box
                stack += member.above + member.below
        groups[leader[box]].append(box)
    return list(groups.values())


def _place(boxes: list[Box]) -> Drawing:
    layers = defaultdict(list)
    gaps: dict[tuple[Box, int], Box] = {}  # long edges from the same box share their gaps
    for box in boxes:
        box.layer = max((other.layer + 1 for other in box.above), default=0)
        box.follows = box.above[::-1]
        layers[box.layer].append(box)
        for number, source in enumerate(box.above):
            if box.layer - source.layer > _LONGEST_ROUTED:
                continue
            for layer in range(source.layer + 1, box.layer):
                if (source, layer) not in gaps:
                    gaps[source, layer] = Box([], above=[box.above[number]], layer=layer)
                    layers[layer].append(gaps[source, layer])
                box.above[number] = gaps[source, layer]
    widths = {layer: sum(box.width + GAP for box in row) - GAP for layer, row in layers.items()}
    width, edges = max(widths.values()), []
    for layer, row in sorted(layers.items()):
        # Rows are centred, unless that would put the first one out of sight.
        x = max(min(width, 4 * (WIDTH + GAP)) - widths[layer], 0) / 2
        for box in sorted(row, key=lambda box: fmean([other.middle for other in box.above] or [0])):
            box.x, x = x, x + box.width + GAP
            edges += [_edge(source, box) for source in box.above]
    return Drawing(
        sorted(boxes, key=lambda box: box.layer), "".join(edges), width, len(layers) * (HEIGHT + DROP) - DROP
    )


def _edge(source: Box, target: Box) -> str:
    x, y, to_x = source.middle, source.y + HEIGHT, target.middle
    curve = f"M{x:g} {y}C{x:g} {y + 18} {to_x:g} {target.y - 22} {to_x:g} {target.y - 4}V{target.y}"
    return curve + ("m-3-5l3 5l3-5" if target.tasks else f"v{HEIGHT}")


def _join(source: Box, target: Box) -> None:
    source.below.append(target)
    target.above.append(source)

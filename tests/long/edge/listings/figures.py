"""What is the same for every compiler: finding the hot loop, and summing it up."""

import collections
import re
from dataclasses import dataclass
from typing import Optional


class Unreadable(Exception):
    """A listing is not what its reader knows."""


@dataclass(frozen=True)
class Line:
    """An instruction, or with no opcode a label. Its amounts are for the lanes of one slot."""

    text: str
    opcode: str = ""
    slots: int = 0
    mads: int = 0
    loaded: float = 0  # bytes
    is_texture: bool = False
    multiplies: int = 0  # that are not fused, and yet mark a loop as hot
    repeats: int = 1


@dataclass(frozen=True)
class Listing:
    lines: list[Line]
    loops: list[range]
    registers: int
    occupancy: float
    spills: int
    private: int  # bytes

    def hot_loop(self) -> Optional[list[Line]]:
        """The innermost loop with the most multiply-adds, if any has one."""
        bodies = [
            self.lines[loop.start : loop.stop]
            for loop in self.loops
            if not any(other != loop and contains(loop, other) for other in self.loops)
        ]
        hottest = max(bodies, key=heat, default=[])
        return hottest if heat(hottest) else None

    def hot_lines(self) -> list[Line]:
        return self.hot_loop() or self.lines


@dataclass(frozen=True)
class Figures:
    registers: int
    occupancy: float
    spills: int
    private: int
    is_loop: bool
    slots: int
    mads: int
    loads: int  # with those of textures
    textures: int
    loaded: float
    mix: dict[str, int]

    @property
    def share(self) -> float:
        return self.mads / self.slots


def contains(outer: range, inner: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


def heat(lines: list[Line]) -> int:
    return sum(line.mads + line.multiplies for line in lines)


def figures_of(listing: Listing) -> Figures:
    lines = listing.hot_lines()
    mix: collections.Counter[str] = collections.Counter()
    for line in lines:
        if line.opcode:
            mix[line.opcode] += line.repeats
    slots = sum(line.slots for line in lines)
    if not slots:
        raise Unreadable("it has no instructions")
    return Figures(
        listing.registers,
        listing.occupancy,
        listing.spills,
        listing.private,
        is_loop=lines is not listing.lines,
        slots=slots,
        mads=sum(line.mads for line in lines),
        loads=sum(line.loaded > 0 for line in lines),
        textures=sum(line.is_texture for line in lines),
        loaded=sum(line.loaded for line in lines),
        mix=dict(mix.most_common()),
    )


def need(pattern: str, text: str) -> "re.Match[str]":
    found = re.search(pattern, text, re.MULTILINE)
    if not found:
        raise Unreadable(f"nothing matches {pattern} in: {text[-200:].strip()}")
    return found


def number(pattern: str, text: str, otherwise: Optional[int] = None) -> int:
    if otherwise is not None and not re.search(pattern, text, re.MULTILINE):
        return otherwise
    return int(need(pattern, text)[1])


def check_count(what: str, read: int, stated: int) -> None:
    if read != stated:
        raise Unreadable(f"{read} {what} were read, but the compiler counts {stated}")


def loops_by_label(lines: list[Line], jumps: str, targets: str) -> list[range]:
    """From a label to each later line that matches `jumps` and has it among its `targets`."""
    labels = {line.text.rstrip(":"): i for i, line in enumerate(lines) if not line.opcode}
    loops = []
    for i, line in enumerate(lines):
        for name in re.findall(targets, line.text) if re.match(jumps, line.opcode) else []:
            if name not in labels:
                raise Unreadable(f"there is no label for: {line.text}")
            if labels[name] < i:
                loops.append(range(labels[name], i + 1))
    return loops


def scratch_bytes(text: str) -> int:
    """Of private arrays, from the NIR that Mesa's compilers print first."""
    need(r"^shader: MESA_SHADER_(KERNEL|COMPUTE)", text)
    return number(r"^scratch: (\d+)", text, otherwise=0)

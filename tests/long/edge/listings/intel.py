"""The listings of Intel's compiler. A slot is a pass over 8 lanes; a message takes none."""

import dataclasses
import re

from long.edge.listings.figures import (
    Line,
    Listing,
    Unreadable,
    check_count,
    loops_by_label,
    need,
    number,
)

SLOT_LANES, MOST_LANES, REGISTER_BYTES = 8, 32, 32
TYPE_BYTES = {"b": 1, "w": 2, "hf": 2, "bf": 2, "d": 4, "f": 4, "q": 8, "df": 8}
INSTRUCTION = re.compile(r"(?:\(\S+\)\s+)?([a-z][\w.]*)(?:\s+\((\d+)\|)?")
DESTINATION = re.compile(r"\|M\d+\)\s+(?:\(\w+\)\S*\s+|\(sat\))*r(\d+)\.\d+<(\d)>:u?(\w+)")


def message(text: str, opcode: str, comment: str) -> Line:
    registers = 0 if "fence" in comment else number(r"rd:(\d+)", comment, otherwise=-1)
    if registers < 0:
        raise Unreadable(f"the length of its answer is not given: {text}")
    loaded = registers * REGISTER_BYTES / SLOT_LANES
    return Line(f"{text} //{comment}", opcode, loaded=loaded, is_texture="sampler" in comment)


def read_line(line: str) -> Line:
    text, _, comment = line.partition("//")
    text = " ".join(text.split())
    if text.endswith(":"):
        return Line(text)
    found = INSTRUCTION.match(text)
    if not found:
        raise Unreadable(f"this is no instruction: {text}")
    opcode, lanes = found.groups()
    if opcode.startswith("send"):
        return message(text, opcode, comment.rpartition("//")[0] or comment)
    slots = max(1, int(lanes) // SLOT_LANES) if lanes else 0
    # A mad of integers works out an address.
    mads = 4 if opcode == "dp4a" else int(opcode == "mad" and bool(re.search(r":h?f", text)))
    kind = re.search(r">(:\w+)", text)
    return Line(text, opcode + (kind[1] if kind else ""), slots, mads=slots * mads)


def registers_named(lines: list[Line]) -> int:
    """A thread always has 128, so this counts those that the lines name, or write beyond one."""
    used: set[int] = set()
    for line in lines:
        named = [int(n) for n in re.findall(r"\br(\d+)", line.text)]
        used.update(named)
        if line.loaded and named:
            used.update(range(named[0], named[0] + int(line.loaded * SLOT_LANES / REGISTER_BYTES)))
        elif written := DESTINATION.search(line.text):
            size = number(r"\((\d+)\|", line.text) * int(written[2]) * TYPE_BYTES[written[3]]
            used.update(range(int(written[1]), int(written[1]) + size // REGISTER_BYTES))
    return len(used)


def read(text: str) -> Listing:
    code = text[need(r"^//\.kernel", text).start() :].splitlines()
    lines = [read_line(line) for line in code if line.partition("//")[0].strip()]
    count = sum(bool(line.opcode) for line in lines)
    check_count("instructions", count, number(r"^//\.instCount (\d+)", text))
    listing = Listing(
        lines,
        loops_by_label(lines, "while|jmpi|goto", r"(?<=\s)[_A-Z]\w*(?=\s|$)"),
        registers=0,
        occupancy=number(r"_simd(\d+)_", text) / MOST_LANES,
        spills=number(r"^//\.spill size (\d+)", text, otherwise=0),
        private=number(r"^//\.private memory size (\d+)", text, otherwise=0),
    )
    return dataclasses.replace(listing, registers=registers_named(listing.hot_lines()))

"""Panfrost's listings. A slot is a tuple on Bifrost, and an instruction on Valhall."""

import re

from long.edge.listings.figures import (
    Line,
    Listing,
    Unreadable,
    check_count,
    loops_by_label,
    need,
    number,
    scratch_bytes,
)

MOST_THREADS = 2
MADS = {"FMA.f32": 1, "FMA.v2f16": 2, "IDPADD.v4s8": 4, "IDPADD.v4u8": 4}
SUMMARY = r"^MESA_SHADER_\w+ shader: (\d+ inst.*)"


def loaded_bytes(opcode: str, text: str) -> int:
    if opcode.startswith("TEX"):
        return 8 if re.search(r"\.[fus]?16\b", text.split()[0]) else 16
    is_load = opcode.startswith(("LOAD", "LD_BUFFER", "LD_PKA"))
    return number(r"\.i(\d+)", opcode) // 8 if is_load else 0


def instruction(text: str, slots: int) -> Line:
    """The disassembler leaves a blank line for what it does not know."""
    words = text.lstrip("*+").split() or ["unknown"]
    opcode = ".".join(words[0].split(".")[:2])
    opcode = opcode if re.search(r"\.(v\d)?[fius]\d+$", opcode) else opcode.split(".")[0]
    mads, loaded = MADS.get(opcode, 0), loaded_bytes(opcode, text)
    return Line(text, opcode, slots, mads, loaded, opcode.startswith("TEX"))


def finish(text: str, summary: str, lines: list[Line], loops: list[range]) -> Listing:
    return Listing(
        lines,
        loops,
        registers=number(r"(\d+) registers", summary),
        occupancy=number(r"(\d+) threads", summary) / MOST_THREADS,
        spills=number(r"(\d+):\d+ spills", summary),
        private=scratch_bytes(text),
    )


def read_valhall(text: str) -> Listing:
    summary = need(SUMMARY, text)
    # The machine code follows the last block of the compiler's own form.
    code = text[: summary.start()].rpartition("\n}")[2].splitlines()[1:]
    lines = [instruction(line.strip(), 1) for line in code if line]
    check_count("instructions", len(lines), number(r"(\d+) inst", summary[1]))
    loops = []
    for i, line in enumerate(lines):
        if line.opcode == "BRANCHZ" and (offset := number(r"offset:(-?\d+)", line.text)) < 0:
            if i + 1 + offset < 0:
                raise Unreadable(f"this leaves the kernel: {line.text}")
            loops.append(range(i + 1 + offset, i + 1))
    return finish(text, summary[1], lines, loops)


def read_bifrost(text: str) -> Listing:
    summary = need(SUMMARY, text)
    lines = []
    for line in map(
        str.strip, text[need("^clause_0:", text).start() : summary.start()].split("\n")
    ):
        if line.startswith("clause_"):
            lines.append(Line(line))
        elif line.startswith(("*", "+")):
            lines.append(instruction(line, line.startswith("*")))
    check_count("tuples", sum(line.slots for line in lines), number(r"(\d+) tuples", summary[1]))
    return finish(text, summary[1], lines, loops_by_label(lines, "BRANCH|JUMP", r"clause_\d+"))

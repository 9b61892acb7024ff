"""freedreno's listings. A slot is a cycle of issue, which repeats and nops take too."""

import re

from long.edge.listings.figures import (
    Line,
    Listing,
    check_count,
    loops_by_label,
    need,
    number,
    scratch_bytes,
)

MOST_WAVES = 16
MADS = {"mad.f": 1, "mad.s24": 1, "dp2acc": 2, "dp4acc": 4}
# The compiler's own count has these moves of several registers as repeated.
UNPRINTED_REPEATS = {"swz": 1, "gat": 3, "sct": 3}


def loaded_bytes(name: str, text: str) -> int:
    if "sam" in name:
        read = need(r"\([fus](\d+)\)\(([xyzw]+)\)", text)
        return int(read[1]) // 8 * len(read[2])
    if re.match(r"ld(g|l|lw|p)\.", name):
        return number(r"\.[fus](\d+)", name) // 8 * number(r", (\d+)$", text)
    if name.startswith(("ldc", "ldib")) and ".k" not in name:
        return number(r"\.[fus](\d+)", name, otherwise=32) // 8 * number(r"\.(\d)\b", name)
    return 0


def instruction(text: str) -> Line:
    name = need(r"^(?:\([^)]*\)\s*)*([a-z][\w.]*)", text)[1]
    repeats = 1 + number(r"\(rpt(\d)\)", text, otherwise=0)
    return Line(
        text,
        name,
        slots=repeats + number(r"\(nop(\d)\)", text, otherwise=0),
        mads=repeats * sum(count for start, count in MADS.items() if name.startswith(start)),
        loaded=loaded_bytes(name, text),
        is_texture="sam" in name,
        multiplies=name.startswith("mul.f"),
        repeats=repeats,
    )


def read(text: str) -> Listing:
    text = text.replace("MESA: info: ", "")
    native = text[need("^Native code.*\n", text).end() :]
    code = map(str.strip, native[: need("^; CL", native).start()].splitlines())
    lines = [
        Line(line) if line.endswith(":") else instruction(line)
        for line in code
        if line and not line.startswith((";", "@"))
    ]
    opcodes = [line.opcode for line in lines]
    # Nops pad the code after its end. The compiler's count leaves out those, and the preamble.
    lines = lines[: len(opcodes) - opcodes[::-1].index("end")] if "end" in opcodes else lines
    preamble = number(r"(\d+) preamble-instr", native, otherwise=0)
    slots = sum(line.slots + UNPRINTED_REPEATS.get(line.opcode[:3], 0) for line in lines)
    check_count("slots", slots, number(r"(\d+) instr,", native) + preamble)
    private = scratch_bytes(text)
    stores = sum(opcode.startswith("stp.") for opcode in opcodes)
    return Listing(
        lines,
        loops_by_label(lines, ".", r"#(l\d+)"),
        registers=4 * number(r"(\d+) full", native),
        occupancy=number(r"(\d+) max_waves", native) / MOST_WAVES,
        # Spills go where private arrays lie, and the listing does not tell them apart.
        spills=0 if private else stores,
        private=private,
    )

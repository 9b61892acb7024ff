"""Words the compilers' figures."""

import collections
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Optional

from tools.support.daemon import ROOT

from long.edge.compilers import Compiler
from long.edge.kernels import Use
from long.edge.listings.figures import Figures
from long.edge.packages import Failure
from long.edge.results import Job, Result

PAGE, MARK = ROOT / "docs/targets.md", "edge-compilers"
PRODUCTS = ("mobile_gemm", "mobile_direct", "mobile_winograd", "mobile_expand")
PUBLISHED = ("products", "depthwise", "mobile_attention", "others")
MIX_SHOWN = 14
Table = list[list[str]]


@dataclass(frozen=True)
class Row:
    """A kernel on a compiler, with its work in all the models of a group."""

    compiler: Compiler
    use: Use  # the first
    flops: int
    bytes: int
    result: Result

    @property
    def job(self) -> Job:
        return self.compiler, self.use.kernel

    @property
    def fault(self) -> Optional[str]:
        if isinstance(self.result, str):
            return self.result
        faults = [f"it spills ({self.result.spills})"] if self.result.spills else []
        faults += [f"{self.result.private} private bytes"] if self.result.private else []
        return ", ".join(faults) or None


def merged(rows: Iterable[Row]) -> list[Row]:
    """One for each kernel, those with the most work first."""
    by_job = collections.defaultdict(list)
    for row in rows:
        by_job[row.job].append(row)
    sums = [
        Row(same[0].compiler, same[0].use, *work_of(same), same[0].result)
        for same in by_job.values()
    ]
    return sorted(sums, key=lambda row: (-row.flops, -row.bytes))


def work_of(rows: Sequence[Row]) -> tuple[int, int]:
    return sum(row.flops for row in rows), sum(row.bytes for row in rows)


def weighted(rows: Sequence[Row]) -> list[tuple[int, Figures]]:
    """By their arithmetic, or by their traffic where a plan counts none."""
    has_flops = any(row.flops for row in rows)
    return [
        (row.flops if has_flops else row.bytes, row.result)
        for row in rows
        if isinstance(row.result, Figures)
    ]


def mean(pairs: Sequence[tuple[int, Figures]], of: Callable[[Figures], float], digits: int) -> str:
    total = sum(weight for weight, _ in pairs)
    return f"{sum(w * of(figures) for w, figures in pairs) / total:.{digits}f}" if total else "-"


SUMMARY = ["kernels", "GFLOP", "registers", "occupancy", "share", "loads/100", "bytes/mad"]
SUMMARY += ["spill", "private", "failed"]


def summary_cells(rows: Sequence[Row]) -> list[str]:
    pairs = weighted(rows)
    multiplying = [pair for pair in pairs if pair[1].mads]
    return [
        str(len(rows)),
        f"{work_of(rows)[0] / 1e9:.2f}",
        mean(pairs, lambda one: one.registers, 0),
        mean(pairs, lambda one: one.occupancy, 2),
        mean(pairs, lambda one: one.share, 2),
        mean(multiplying, lambda one: 100 * one.loads / one.mads, 1),
        mean(multiplying, lambda one: one.loaded / one.mads, 2),
        str(sum(one.spills > 0 for _, one in pairs)),
        str(sum(one.private > 0 for _, one in pairs)),
        str(len(rows) - len(pairs)),
    ]


def grouped(rows: Iterable[Row], by_model: bool) -> dict[tuple[str, ...], list[Row]]:
    """By compiler, precision, model if asked, and family; the products come together too."""
    groups: dict[tuple[str, ...], dict[str, list[Row]]] = {}
    for row in rows:
        key = (row.compiler.name, row.use.precision, *[row.use.model] * by_model)
        families = groups.setdefault(key, {})
        for family in ["products"] * (row.use.family in PRODUCTS) + [row.use.family]:
            families.setdefault(family, []).append(row)
    return {
        (*key, family): merged(members)
        for key, families in groups.items()
        for family, members in sorted(families.items(), key=lambda item: -work_of(item[1])[0])
    }


def summary(rows: Sequence[Row], by_model: bool) -> Table:
    heading = ["compiler", "precision", *["model"] * by_model, "family", *SUMMARY]
    return [heading, *([*key, *summary_cells(x)] for key, x in grouped(rows, by_model).items())]


KERNELS = ["compiler", "precision", "kernel", "MFLOP", "registers", "occupancy", "spills"]
KERNELS += ["private", "in", "slots", "mads", "loads", "textures", "share", "bytes/mad", "schedule"]


def kernel_cells(row: Row) -> list[str]:
    cells = [row.compiler.name, row.use.precision, row.use.kernel.name, f"{row.flops / 1e6:.1f}"]
    one = row.result
    if isinstance(one, str):
        return [*cells, *["-"] * (len(KERNELS) - len(cells) - 1), row.use.schedule]
    cells += map(str, [one.registers, f"{one.occupancy:.2f}", one.spills, one.private])
    cells += map(str, ["loop" if one.is_loop else "whole", one.slots, one.mads, one.loads])
    per_mad = f"{one.loaded / one.mads:.2f}" if one.mads else "-"
    return [*cells, str(one.textures), f"{one.share:.2f}", per_mad, row.use.schedule]


def by_kernel(rows: Iterable[Row]) -> list[Row]:
    groups = collections.defaultdict(list)
    for row in rows:
        groups[row.compiler, row.use.precision].append(row)
    return [row for group in groups.values() for row in merged(group)]


def mix(rows: Sequence[Row]) -> str:
    """How often each opcode comes in 100 slots of the hot loops."""
    pairs = weighted(rows)
    counts: dict[str, float] = collections.defaultdict(float)
    total = sum(weight for weight, _ in pairs) or 1
    for weight, figures in pairs:
        for opcode, count in figures.mix.items():
            counts[opcode] += 100 * count / figures.slots * weight / total
    ranked = sorted(counts.items(), key=lambda item: -item[1])[:MIX_SHOWN]
    return ", ".join(f"{opcode} {count:.1f}" for opcode, count in ranked)


def aligned(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table)]
    is_number = [all(re.fullmatch(r"[\d.-]+", x) for x in column[1:]) for column in zip(*table)]
    justify = [str.rjust if right else str.ljust for right in is_number]
    lines = ("  ".join(f(x, width) for f, x, width in zip(justify, row, widths)) for row in table)
    return "\n".join(line.rstrip() for line in lines)


def published_as(row: Row) -> str:
    family = "products" if row.use.family in PRODUCTS else row.use.family
    return family if family in PUBLISHED else PUBLISHED[-1]


def published_cells(rows: Sequence[Row], precisions: Sequence[str]) -> list[str]:
    shown = [SUMMARY.index(name) for name in ("share", "occupancy", "bytes/mad")]
    sums = (summary_cells(merged(x for x in rows if x.use.precision == p)) for p in precisions)
    kernels = merged(rows)
    faulty = f"{sum(bool(row.fault) for row in kernels)} of {len(kernels)}"
    return [*(" / ".join(cells[i] for i in shown) for cells in sums), faulty]


def markdown(rows: Sequence[Row], versions: dict[str, str]) -> str:
    precisions = list(dict.fromkeys(row.use.precision for row in rows))
    table = [["Compiler", "Kernels", *(f"`{x}`" for x in precisions), "Spill, are private or fail"]]
    for compiler, version in versions.items():
        name = f"{compiler} ({version})"
        for family in PUBLISHED:
            members = [x for x in rows if (x.compiler.name, published_as(x)) == (compiler, family)]
            if members:
                table.append([name, family, *published_cells(members, precisions)])
                name = ""
    lines = [f"| {' | '.join(row)} |" for row in table]
    lines.insert(1, "|---" * len(table[0]) + "|")
    legend = "Each cell is share / occupancy / bytes loaded for a multiply-add.\n"
    return "\n".join([legend, *lines])


def publish(body: str) -> None:
    marked = f"(<!-- {MARK} -->\n).*?(<!-- end -->)"
    page, count = re.subn(marked, lambda m: f"{m[1]}{body}\n{m[2]}", PAGE.read_text(), flags=re.S)
    if not count:
        raise Failure(f"{PAGE} has no <!-- {MARK} --> and <!-- end --> to write between")
    PAGE.write_text(page)

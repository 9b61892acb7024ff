"""Rows of raw times as Markdown tables."""

from statistics import geometric_mean, median

from long.bench import models

OURS = ("untuned", "tuned")
COLUMNS = ["Work", "Precision", "Untuned ms", "Tuned ms", "Peer", "Peer ms"]
COLUMNS += ["Ratio", "Spread", "Share of floor", "Error"]
SIZES_COLUMNS = ["Work", "opfuse", "Beside", "Its figure", "Ratio", "Spread"]
SIZES_COLUMNS += ["Kernels compiled", "Error"]


def names_of(*suites):
    return [model.name for model in models.select(suites)]


CORE = names_of("core")
THREE, BATCH = "MobileNetV2, ResNet-18 and ResNet-50", "ResNet-50 at batch 32"
# A group's title, its rows and their precision.
CPU_GROUPS = [
    (THREE, CORE, "f32"),
    ("The other float models", names_of("wide", "pretrained"), "f32"),
    ("First result from an empty cache", [f"{name}_cold" for name in CORE], "f32"),
    ("A one-kernel graph", ["one_kernel"], "f32"),
    ("The int8 models", names_of("int8", "int8_fetched", "int8_seeded"), "f32"),
]
GPU_GROUPS = [
    (THREE, CORE, "f32"),
    (BATCH, names_of("batch"), "f32"),
    (THREE, CORE, "f16"),
    (BATCH, names_of("batch"), "f16"),
    ("ViT-B/16 and MiniLM", names_of("transformers"), "f16"),
]


def best_peer(row):
    return min((name for name in row["ms"] if name not in OURS), key=lambda n: median(row["ms"][n]))


def our_best(row):
    return "tuned" if "tuned" in row["ms"] else "untuned"


def ratios(row, state):
    """Round by round."""
    return [a / b for a, b in zip(row["ms"][state], row["ms"][best_peer(row)])]


def is_right(row):
    return row["error"] <= row["tolerance"] and not row.get("compiled")


def figure(value):
    return f"{value:.3g}" if value < 1000 else f"{value:.0f}"


def spread_cell(ratios):
    return f"{min(ratios):.2f} to {max(ratios):.2f}" if len(ratios) > 1 else ""


def error_cell(row):
    return f"{row['error']:.0e}" + ("" if row["error"] <= row["tolerance"] else ", over its bound")


def cells(row):
    ms, spread = (
        {name: median(times) for name, times in row["ms"].items()},
        ratios(row, our_best(row)),
    )
    return [
        row["name"],
        row["precision"],
        *(figure(ms[state]) if state in ms else "" for state in OURS),
        best_peer(row),
        figure(ms[best_peer(row)]),
        f"{median(spread):.2f}",
        spread_cell(spread),
        f"{row['floor_ms'] / ms[our_best(row)]:.0%}" if "floor_ms" in row else "",
        error_cell(row),
    ]


def sizes_cells(row):
    ours, theirs, unit = median(row["ours"]), row["theirs"], row["unit"]
    spread = [a / b for a, b in zip(row["ours"], theirs)]
    return [
        row["name"] + ("" if row["fraction"] == 1 else f" ({row['fraction']:.0%} of the runs)"),
        f"{figure(ours)} {unit}",
        row["peer"],
        f"{figure(median(theirs))} {unit}" if theirs else "",
        f"{median(spread):.2f}" if theirs else "",
        spread_cell(spread),
        str(row.get("compiled", "")),
        error_cell(row),
    ]


PASS_TABLES = "sizes", "whole", "tokens", "frames"
CELLS = {"rows": cells} | dict.fromkeys(PASS_TABLES, sizes_cells)


def table(heading, lines):
    """Without the columns that are empty."""
    columns = [column for column in zip(heading, *lines) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    heading, *lines = zip(*columns)
    lines = [heading, ["-" * width for width in widths], *lines]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def mean_ratio(rows, state):
    if not all(state in row["ms"] for row in rows):
        return ""
    return f"{geometric_mean(median(ratios(row, state)) for row in rows):.2f}"


def summary(results):
    lines = []
    for title, names, precision in GPU_GROUPS if results["gpu"] else CPU_GROUPS:
        rows = [r for r in results["rows"] if r["name"] in names and r["precision"] == precision]
        if rows:
            lines.append([title, str(len(rows)), precision, *(mean_ratio(rows, s) for s in OURS)])
    heading = ["Geometric mean of ratios", "Rows", "Precision", "Untuned", "Tuned"]
    return table(heading, lines) if lines else ""


def setting(results):
    peaks = ", ".join(f"{name} {figure(value)}" for name, value in results["peaks"].items())
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    tuning = sorted({row.get("tuned_seconds", 0) for row in results["rows"]} - {0})
    return (
        f"Device: {results['device']}, with {results['cores']} host cores. Peers: {versions}."
        + (f"\nMeasured peaks: {peaks}." if peaks else "")
        + (f"\nTuning: {' or '.join(f'{s:g}' for s in tuning)} s a model." if tuning else "")
    )


def markdown(results):
    rows = table(COLUMNS, [cells(row) for row in results["rows"]])
    return "\n\n".join(filter(None, [setting(results), summary(results), rows]))


def sizes_markdown(results, name):
    rows = table(SIZES_COLUMNS, [sizes_cells(row) for row in results[name]])
    return f"Device: {results['device']}, with {results['cores']} host cores.\n\n{rows}"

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


CORE, CLASSIFIERS = names_of("core"), names_of("core", *models.OTHER_FAMILIES)
THREE, BATCH = "MobileNetV2, ResNet-18 and ResNet-50", "ResNet-50 at batch 32"
HELD_OUT = "Five families that no rule was tuned on"
BESIDE_TF32 = "f32 beside TF32"
# A group's title, its rows and their precision.
CPU_GROUPS = [
    (THREE, CORE, "f32"),
    (HELD_OUT, names_of("held_out"), "f32"),
    (
        "Thirteen classifiers, YOLO, MiniLM and the LSTM",
        [*CLASSIFIERS, "yolo", "minilm_128", "minilm_seeded", "lstm"],
        "f32",
    ),
    ("First result from an empty cache", [f"{name}_cold" for name in CORE], "f32"),
    ("The int8 models", names_of("int8", "int8_fetched", "int8_seeded"), "f32"),
]
GPU_GROUPS = [
    (THREE, CORE, "f16"),
    (HELD_OUT, names_of("held_out"), "f16"),
    ("Thirteen classifiers", CLASSIFIERS, "f16"),
    ("ViT-B/16 and MiniLM", names_of("transformers"), "f16"),
    (BATCH, names_of("batch"), "f16"),
    (THREE, CORE, "f32"),
    (THREE, CORE, BESIDE_TF32),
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


def groups(results: dict) -> list[tuple[str, str, list[dict]]]:
    """The title, precision and rows of each group that has any."""
    found = []
    for title, names, precision in GPU_GROUPS if results["gpu"] else CPU_GROUPS:
        rows = [r for r in results["rows"] if r["name"] in names and r["precision"] == precision]
        found += [(title, precision, rows)] if rows else []
    return found


def highest_ratio(rows: list[dict]) -> str:
    return f"{max(median(ratios(row, 'untuned')) for row in rows):.2f}"


def summary(results):
    lines = [
        [title, str(len(rows)), precision, *(mean_ratio(rows, state) for state in OURS)]
        + [highest_ratio(rows)]
        for title, precision, rows in groups(results)
    ]
    heading = ["Geometric mean of ratios", "Rows", "Precision", "Untuned", "Tuned", "Highest"]
    return table(heading, lines) if lines else ""


def versions(results: dict) -> str:
    return ", ".join(f"{name} {version}" for name, version in results["versions"].items())


def setting(results):
    peaks = ", ".join(f"{name} {figure(value)}" for name, value in results["peaks"].items())
    tuning = sorted({row.get("tuned_seconds", 0) for row in results["rows"]} - {0})
    return (
        f"Device: {results['device']}, with {results['cores']} host cores."
        + f" Peers: {versions(results)}."
        + (f"\nMeasured peaks: {peaks}." if peaks else "")
        + (f"\nTuning: {' or '.join(f'{s:g}' for s in tuning)} s a model." if tuning else "")
    )


def markdown(results):
    rows = table(COLUMNS, [cells(row) for row in results["rows"]])
    return "\n\n".join(filter(None, [setting(results), summary(results), rows]))


def sizes_markdown(results, name):
    rows = table(SIZES_COLUMNS, [sizes_cells(row) for row in results[name]])
    return f"Device: {results['device']}, with {results['cores']} host cores.\n\n{rows}"


def cores_column(results: dict) -> dict[str, str]:
    cells = {f"**{title}**": mean_ratio(rows, "untuned") for title, _, rows in groups(results)}
    for row in results["rows"]:
        ours, ratio = figure(median(row["ms"]["untuned"])), median(ratios(row, "untuned"))
        cells[row["name"]] = f"{ratio:.2f} ({ours} ms)" + ("" if is_right(row) else ", wrong")
    return cells


def cores_markdown(runs: list[dict]) -> str:
    columns = {f"{run['cores']} cores": cores_column(run) for run in runs}
    names = dict.fromkeys(name for column in columns.values() for name in column)
    lines = [[name, *(column.get(name, "") for column in columns.values())] for name in names]
    above = f"Device: {runs[0]['device']}. Peers: {versions(runs[0])}."
    return f"{above}\n\n{table(['Work', *columns], lines)}"

"""Puts saved results into the manual's page, and draws their chart."""

import re
from statistics import median

from tools.support.daemon import ROOT

from long.bench import models, report

PAGE = ROOT / "docs/performance.md"
COLOURS = {"untuned": "#9db8d9", "tuned": "#1f5fa8"}


def draw_bars(axes, rows):
    states = [state for state in report.OURS if any(state in row["ms"] for row in rows)]
    height = 0.8 / len(states)
    for turn, state in enumerate(states):
        found = [(i, row) for i, row in enumerate(rows) if state in row["ms"]]
        places = [i - 0.4 + (turn + 0.5) * height for i, _ in found]
        lengths = [median(report.ratios(row, state)) for _, row in found]
        bars = axes.barh(places, lengths, height, label=state, color=COLOURS[state])
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)


def label(row, gpu):
    is_beside_ours = gpu and models.MODELS[row["name"]].quantizes
    return f"{row['name']} {row['precision']}" + (" (over our f16)" if is_beside_ours else "")


def draw(results, path):
    import matplotlib
    from matplotlib.figure import Figure

    rows = [row for row in results["rows"] if row["name"] in models.MODELS]
    figure = Figure((7.5, 1.3 + 0.4 * len(rows)), layout="constrained")
    axes = figure.subplots()
    draw_bars(axes, rows)
    axes.axvline(1, color="#444444", linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(rows)), [label(row, results["gpu"]) for row in rows])
    axes.margins(x=0.1, y=0.01)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    peer = "PyTorch" if results["gpu"] else "the faster peer"
    axes.set_xlabel(f"opfuse's time over {peer}'s (shorter is faster)")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "opfuse"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def replace_marked(mark, body):
    marked = f"(<!-- {mark} -->\n).*?(<!-- end -->)"
    page = re.sub(marked, lambda m: f"{m[1]}{body}\n{m[2]}", PAGE.read_text(), flags=re.DOTALL)
    PAGE.write_text(page)


def is_quantized(row):
    return row["name"] in models.MODELS and bool(models.MODELS[row["name"]].form)


def publish(results):
    """Replaces the page's tables for this kind of device, where the results have such rows."""
    kind = "gpu" if results["gpu"] else "cpu"
    floats, quantized = (
        results | {"rows": [row for row in results["rows"] if is_quantized(row) == wanted]}
        for wanted in (False, True)
    )
    if floats["rows"]:
        chart = PAGE.with_name(f"performance-{kind}.svg")
        draw(floats, chart)
        replace_marked(kind, f"{report.markdown(floats)}\n\n![The ratios as bars]({chart.name})")
    if quantized["rows"]:
        mark = "vnni" if kind == "cpu" and results["vnni"] else kind
        replace_marked(f"{mark} quantized", report.markdown(quantized | {"peaks": {}}))
    for table in filter(results.get, report.PASS_TABLES):
        replace_marked(f"{kind} {table}", report.sizes_markdown(results, table))


def publish_all(runs: list[dict]) -> None:
    """Runs that differ only in their count of cores make one table."""
    settings = {(run["device"], run["cores"]) for run in runs}
    if len(settings) == len(runs) > 1 and len({device for device, _ in settings}) == 1:
        replace_marked("cores", report.cores_markdown(runs))
        return
    for run in runs:
        publish(run)

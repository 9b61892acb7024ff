"""Compiles the models' kernels for Mali, Adreno and Intel GPUs, and reads the listings."""

import argparse
import itertools
import re
import sys
import time

from long.edge import networks, report
from long.edge.compilers import COMPILERS, Compiler
from long.edge.kernels import Planner, Use
from long.edge.report import Row
from long.edge.results import Results

FAULT_LINES = 12


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--compiler", nargs="+", metavar="NAME", help=f"any part of {', '.join(COMPILERS)}")
    add("--target", help="plan for this, in place of each compiler's own")
    add("--shape", nargs="+", default=[], metavar="INPUT=1x3x64x64", help="of an open model")
    add("--family", nargs="+", metavar="NAME", help="as the table names them")
    add("--kernel", type=re.compile, metavar="REGEX", help="of a name, a problem or a schedule")
    add("--top", type=int, metavar="N", help="of each model and family, those with the most work")
    add("--by-model", action="store_true", help="sum up each model apart")
    add("--each", action="store_true", help="a line for each kernel")
    add("--mix", action="store_true", help="each family's opcodes, in 100 slots of its hot loops")
    add("--show", choices=["loop", "listing", "source"], help="print this of each kernel")
    add("--publish", action="store_true", help="write the summary into docs/targets.md")


def chosen_compilers(arguments: argparse.Namespace) -> list[Compiler]:
    parts = arguments.compiler or [""]
    for part in parts:
        if not any(part in name for name in COMPILERS):
            sys.exit(f"there is no compiler {part}; there are {', '.join(COMPILERS)}")
    return [one for name, one in COMPILERS.items() if any(part in name for part in parts)]


def is_wanted(use: Use, arguments: argparse.Namespace) -> bool:
    names = {use.family, "products"} if use.family in report.PRODUCTS else {use.family}
    texts = use.kernel.name, use.problem, use.schedule
    return (not arguments.family or bool(names & {*arguments.family})) and (
        not arguments.kernel or any(map(arguments.kernel.search, texts))
    )


def filtered(uses: list[Use], arguments: argparse.Namespace) -> list[Use]:
    wanted = [use for use in uses if is_wanted(use, arguments)]
    wanted.sort(key=lambda use: (use.family, -use.flops, -use.bytes))
    families = itertools.groupby(wanted, key=lambda use: use.family)
    return [use for _, members in families for use in itertools.islice(members, arguments.top)]


def plan_all(
    compilers: list[Compiler], arguments: argparse.Namespace
) -> list[tuple[Compiler, Use]]:
    models = networks.find(arguments.names or networks.BENCHMARK, arguments.models)
    planned: dict[tuple[networks.Network, str, str], list[Use]] = {}
    found = []
    with Planner(arguments.shape) as planner:
        for compiler, precision, model in itertools.product(compilers, arguments.precision, models):
            key = model, arguments.target or compiler.target, precision
            if key not in planned:
                planned[key] = filtered(planner.uses(*key), arguments)
            found += [(compiler, use) for use in planned[key]]
    return found


def show(row: Row, what: str, results: Results) -> None:
    print(f"\n// ==== {row.use.kernel.name}, of {row.use.model}\n// {row.use.problem}")
    if what == "source":
        print(row.use.kernel.source)
    elif isinstance(row.result, str):
        print(row.result)
    elif what == "listing":
        print(results.printed(row.job))
    else:
        print("\n".join(line.text for line in results.listing(row.job).hot_lines()))
        print(", ".join(f"{opcode} {count}" for opcode, count in row.result.mix.items()))
        print(report.aligned([report.KERNELS, report.kernel_cells(row)]))


def print_views(rows: list[Row], arguments: argparse.Namespace, results: Results) -> None:
    kernels = report.by_kernel(rows)
    for row in kernels if arguments.show else []:
        show(row, arguments.show, results)
    if arguments.each:
        print(report.aligned([report.KERNELS, *map(report.kernel_cells, kernels)]), end="\n\n")
    print(report.aligned(report.summary(rows, arguments.by_model)), end="\n\n")
    for key, members in report.grouped(rows, arguments.by_model).items() if arguments.mix else []:
        print(f"{' '.join(key)}: {report.mix(members)}")
    for row in kernels:
        if row.fault:
            where = f"{row.compiler.name} {row.use.precision} {row.use.model} {row.use.kernel.name}"
            print(f"FAILED {where}: " + "\n  ".join(row.fault.splitlines()[:FAULT_LINES]))


def run(arguments: argparse.Namespace) -> bool:
    start, compilers = time.monotonic(), chosen_compilers(arguments)
    planned = plan_all(compilers, arguments)
    if not planned:
        sys.exit("no kernel is left by those filters")
    results = Results(arguments.folder)
    found = results.obtain(((compiler, use.kernel) for compiler, use in planned), arguments.jobs)
    rows = [Row(one, use, use.flops, use.bytes, found[one, use.kernel]) for one, use in planned]
    print_views(rows, arguments, results)
    if arguments.publish:
        versions = {one.name: results.version(one).split("-")[0] for one in compilers}
        report.publish(report.markdown(rows, versions))
    faulty = {row.job for row in rows if row.fault}
    seconds = time.monotonic() - start
    print(f"{len(found)} kernels, {results.compiled} of them new, in {seconds:.0f} s", end="; ")
    print(f"{len(faulty)} spill, use private memory or failed")
    return not faulty

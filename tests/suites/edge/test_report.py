"""How kernels are found and weighed, with a compiler that needs no fetching."""

import dataclasses

import pytest
from long.edge import report, witnesses
from long.edge.compilers import COMPILERS, Refused, Session
from long.edge.kernels import Kernel, Planner, Use
from long.edge.listings.figures import figures_of
from long.edge.networks import Network
from long.edge.packages import Failure
from long.edge.results import Results
from tools.sweep.probe import Probe

from suites.edge.test_listings import BIFROST
from suites.targets.cases import conv

MALI = COMPILERS["mali-g52"]
CLEAN = dataclasses.replace(figures_of(MALI.read(BIFROST)), private=0)


def row(name, flops, result, family="mobile_gemm", model="a"):
    use = Use(Kernel(name, name, ""), model, "f32", family, "", "", flops, 1)
    return report.Row(MALI, use, flops, 1, result)


def test_winograds_work_is_its_products(tmp_path):
    conv(16, 32, 32, 3, method="winograd").save(tmp_path)
    with Planner() as planner:
        uses = planner.uses(Network(tmp_path / "graph.json"), MALI.target, "f32")
    work = [(use.family, use.flops) for use in uses if "winograd" in use.family]
    flops = 2 * 16 * 17 * 32 * 32 * 9
    assert work == [("mobile_winograd+", 0), ("mobile_winograd", flops), ("mobile_winograd+", 0)]
    assert all(use.kernel.name in use.kernel.source and use.kernel.options for use in uses)


def test_kernels_weigh_by_their_work_in_all_models():
    slow = dataclasses.replace(CLEAN, mads=1, spills=2)
    rows = [row("fast", 1, CLEAN), row("fast", 2, CLEAN, model="b")]
    rows += [row("slow", 1, slow, "mobile_direct"), row("bad", 9, "it does not compile")]
    heading, *lines = report.summary(rows, by_model=False)
    products = dict(zip(heading, next(line for line in lines if "products" in line)))
    assert products["share"] == f"{(3 * 0.75 + 0.25) / 4:.2f}"
    assert [products[key] for key in ("kernels", "spill", "private", "failed")] == list("3101")
    assert [bool(one.fault) for one in rows] == [False, False, True, True]


def test_listings_are_kept_and_failures_are_reported(tmp_path):
    asked = []

    class Echo(Session):
        def listing(self, kernel):
            asked.append(kernel.name)
            if not kernel.source:
                raise Refused("nothing")
            return kernel.source

    compiler = dataclasses.replace(MALI, session=lambda _, folder: Echo(folder))
    sources = {"good": BIFROST, "garbled": "?", "refused": ""}
    jobs = [(compiler, Kernel(name, source, "")) for name, source in sources.items()]
    for _ in range(2):
        results = Results(tmp_path)
        results.version = lambda _: "1"
        good, garbled, refused = results.obtain(jobs * 2, threads=2).values()
        assert good.share == 0.75 and "cannot be read" in garbled and "not compile" in refused
    assert sorted(asked) == ["garbled", "good", "refused", "refused"]


def test_publishing_replaces_only_what_is_marked(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "PAGE", tmp_path / "page.md")
    report.PAGE.write_text("a\n<!-- edge-compilers -->\nold\n<!-- end -->\nb\n<!-- end -->\n")
    report.publish(report.markdown([row("k", 1, CLEAN)], {MALI.name: "1.0"}))
    page = report.PAGE.read_text()
    assert "| mali-g52 (1.0) | products | 0.75 / 1.00 / 8.00 | 0 of 1 |" in page
    assert "old" not in page and page.endswith("|\n<!-- end -->\nb\n<!-- end -->\n")
    report.PAGE.write_text("a\n")
    with pytest.raises(Failure):
        report.publish("")


def test_a_witness_tells_native_images_from_emulated_halves():
    with Probe() as probe:
        assert witnesses.is_native(probe, "images")
    with Probe(oclgrind=True, hasty=True) as probe:
        assert not witnesses.is_native(probe, "halves")

"""Runs that give their sizes: shapes, rooms, the set of plans, and the memory that follows them."""

import numpy as np
import pytest

from .rig import refused
from .sized import EQUAL, LATE, LATER, OUTER, Adder, Sized, node, port, values
from .wire import Scaler, code_of, wait_until

MEGABYTE = 1 << 20


@pytest.fixture(scope="module", autouse=True)
def cached_plans(shared_rig):
    """Daemons of a test's own then have these two in their seed cache, but not LATER."""
    adder = Adder(shared_rig.client())
    adder.check(rows=LATE)
    shared_rig.check_nothing_is_left()


def test_runs_give_sizes_and_replies_give_shapes(client):
    adder = Adder(client)
    assert {"sizes", "state", "allocate"} <= set(client.call("hello")["features"])
    with client.channel() as channel:
        for rows in (EQUAL, LATE, (0, 1), EQUAL):
            for over in (client, channel):
                assert adder.check(over, rows)["shapes"] == {"y": [rows[0], 4]}
    empty = {"a": {"shape": [0, 4]}, "b": adder.place("b", shape=[1, 4])}
    client.call("run", graph=adder.graph, inputs=empty, outputs={"y": {"bytes": 0}})


def test_a_scalar_output_is_open_since_its_rank_may_change(client):
    document = {"inputs": [port("x", "n")], "nodes": [node("Squeeze", "x", "y")], "outputs": ["y"]}
    graph = Sized(client, document, example={"x": [1]})
    assert graph.loaded["outputs"] == [{"name": "y", "dtype": "float32", "shape": []}]
    with refused("bad_request", '"bytes" must be given'):
        graph.run({"x": values(1)}, outputs={"y": graph.place("y")})
    assert graph.run({"x": values(0)})["shapes"] == {"y": [0]}


def test_too_small_and_prepare_tell_the_shapes_and_run_nothing(rig, client):
    adder = Adder(client)
    before, launches = rig.status(), len(rig.driver.calls("launch"))
    request = adder.request(adder.feeds(LATE))
    request["outputs"]["y"]["bytes"] = 79
    with client.channel() as channel:
        for over in (client, channel):
            with refused("too_small", 'output "y" of 5x4 needs 80 bytes') as caught:
                over.call("run", **request)
            assert caught.value.error["shapes"] == {"y": [5, 4]}
    inputs = {"a": {"shape": [5, 4]}, "b": {"shape": [1, 4]}}
    result = client.call("run", graph=adder.graph, inputs=inputs, prepare=True)
    assert result == {"shapes": {"y": [5, 4]}}
    assert len(rig.driver.calls("launch")) == launches
    assert all(rig.status()[key] == before[key] for key in ("runs", "runs_failed"))
    request["outputs"]["y"]["bytes"] = 80
    client.call("run", **request)


BAD_SHAPES = [
    (None, "bad_request", '"shape" must be given'),
    ("5x4", "bad_request", '"shape" must be a list'),
    ([1] * 11, "bad_request", '"shape" must be a list'),
    ([2**63, 4], "bad_request", '"shape" must be a list'),
    ([20], "bad_request", "its shape has 1 dimensions, and must have 2"),
    ([-1, 4], "bad_request", "dimension 0 is negative"),
    ([5, 3], "bad_request", "dimension 1 is 3, and is fixed at 4"),
    ([2**62, 4], "limit_exceeded", "a shape of 4611686018427387904x4 has too many"),
    ([2**40, 4], "limit_exceeded", "a shape of 1099511627776x4 takes"),
    ([1000, 4], "bad_request", "its 16000 bytes at offset 0 lie outside"),
]


def test_a_bad_size_is_refused_by_its_inputs_name(rig, client):
    adder = Adder(client)
    launches = len(rig.driver.calls("launch"))
    for shape, code, text in BAD_SHAPES:
        request = adder.request(adder.feeds(EQUAL))
        request["inputs"]["a"] = adder.place("a", **({"shape": shape} if shape else {}))
        with refused(code, f'input "a": {text}'):
            client.call("run", **request)
    with refused("bad_request", 'input "a" of 5x4, input "b" of 3x4'):
        adder.run(adder.feeds((5, 3)))
    with refused("bad_request", 'output "y": "bytes" must be given'):
        adder.run(adder.feeds(EQUAL), outputs={"y": adder.place("y")})
    with refused("bad_request", "overlaps"):
        adder.run(adder.feeds(EQUAL), outputs={"y": adder.place("a", bytes=1)})
    assert len(rig.driver.calls("launch")) == launches
    adder.check()


def test_an_input_that_is_too_small_for_a_window_is_refused(client):
    pool = node("MaxPool", "x", "y", kernel_shape=[3])
    document = {"inputs": [port("x", 1, 1, "width")], "nodes": [pool], "outputs": ["y"]}
    with refused("bad_request", 'input "x" of 1x1x1'):
        Sized(client, document).run({"x": values(1, 1, 1)})


def test_an_empty_example_holds_no_weight_twice(rig, client):
    weight = values(128, 128)
    constant = {"name": "w", "dtype": "float32", "shape": weight.shape, "data": weight.tobytes()}
    document = {"inputs": [port("x", "n", 128)], "nodes": [node("MatMul", "x w", "y")]}
    document |= {"constants": [constant], "outputs": ["y"]}
    graph = Sized(client, document, example={"x": [0, 128]})
    for x in (values(0, 128), values(1, 128)):
        assert np.array_equal(graph.read(graph.run({"x": x})), x @ weight)
    assert rig.status()["weight_bytes"] < 1.5 * weight.nbytes


def test_only_what_is_ordered_behind_a_missing_plan_waits(new_rig):
    rig = new_rig()
    client = rig.client()
    adder, twin, scaler = Adder(client), Adder(client), Scaler(client)
    with client.channel() as waiting, client.channel() as free:
        with refused("bad_request", 'input "b" of 3x4'):
            twin.check(rows=(5, 3))
        with rig.holding("build") as until_building:
            first, behind = twin.send(LATER, waiting), scaler.send(2, 3, waiting)
            until_building()
            # A repeat needs no helper, so it does not wait for the one that is at work.
            with refused("bad_request", 'input "b" of 3x4'):
                twin.check(rows=(5, 3))
            late = scaler.send(4, 5, waiting, deadline_ms=1)
            assert code_of(waiting.reply_to(late)) == "deadline_exceeded"
            assert code_of(client.reply_to(twin.send(LATER, deadline_ms=1))) == "deadline_exceeded"
            for over in (client, free):
                for graph in (scaler, adder, twin):
                    graph.check(over)
            wait_until(lambda: rig.status()["queued_runs"] == 2)
        assert [waiting.receive()["id"] for _ in range(2)] == [first, behind]
    twin.check(rows=LATER)


def test_cache_only_takes_a_plan_from_the_cache_or_none(new_rig):
    rig = new_rig()
    adder = Adder(rig.client(), cache_only=True)
    adder.check(rows=LATE)
    with refused("not_cached", 'input "a" of 1x4'):
        adder.check(rows=LATER)
    assert not rig.driver.calls("build")


def test_a_late_plan_ends_with_its_client_or_its_handle(new_rig):
    rig = new_rig()
    for leaves in (True, False):
        adder = Adder(rig.client())
        with rig.holding("build") as until_building:
            channel = adder.client.channel()
            adder.send(LATER, channel)
            until_building()
            channel.close()
            if leaves:
                adder.client.close()
            else:
                adder.client.call("unload", graph=adder.graph)
            wait_until(lambda: not rig.helpers() and not rig.status()["queued_loads"])
    assert rig.status()["late_plans"] == 0


def test_plans_are_bounded_and_outlive_an_executor(new_rig):
    rig = new_rig("[executor]\nplans = 3\n")
    adder = Adder(rig.client())
    with rig.holding("build") as until_building:
        number = adder.send(LATER)
        until_building()
        rig.kill_executor()
    adder.client.result_of(number)
    for rows in (LATE, LATER, (0, 1)):
        adder.check(rows=rows)
    wait_until(lambda: adder.status()["plans"] == 3)
    made = rig.status()["late_plans"]
    rig.kill_executor()
    for rows in ((0, 1), LATER, EQUAL):
        adder.check(rows=rows)
    assert rig.status()["late_plans"] == made
    adder.check(rows=LATE)
    assert rig.status()["late_plans"] == made + 1


def test_bad_sizes_without_end_leave_others_their_turn(new_rig):
    rig = new_rig("[compile]\nlookups = 1\n")
    flooder = rig.client()
    adders = [Adder(flooder) for _ in range(3)]
    with flooder.channel() as one, flooder.channel() as other:
        for rows in range(4, 154):
            for adder, over in zip(adders, (flooder, one, other), strict=True):
                adder.send((rows, 3), over)
        Adder(rig.client()).check(rows=LATE)
        assert rig.status()["runs_failed"] < 100
        assert rig.status()["queued_loads"] <= len(adders)


def test_ordinary_sizes_need_not_fit_the_limits(new_rig):
    image = {"name": "x", "dtype": "float32", "shape": [1, 8, "height", "width"]}
    nodes = [{"op": "Softmax", "inputs": ["x"], "outputs": ["p"], "attrs": {"axis": 1}}]
    nodes += [{"op": "MatMul", "inputs": ["p", "x"], "outputs": ["y"]}]
    rig = new_rig("[connection]\ndevice_bytes = 2M\n")
    small = Sized(rig.client(), {"inputs": [image], "nodes": nodes, "outputs": ["y"]})
    result = small.run({"x": np.ones((1, 8, 4, 4), np.float32)})
    assert np.array_equal(small.read(result, "y"), np.full((1, 8, 4, 4), 0.5))


def test_temporaries_grow_within_the_limits_and_shrink_when_idle(new_rig):
    rig = new_rig("[executor]\nshrink_ms = 200\n[connection]\ndevice_bytes = 6M\n")
    outer = Sized(rig.client(), OUTER, room=1 << 16, example={"x": [1000, 1]})

    def check(n):
        x = values(n, 1)
        result = outer.run({"x": x})
        assert np.array_equal(outer.read(result, "z"), x * (x * x).sum())
        assert np.array_equal(outer.read(result, "top"), x.T * x.max())

    assert rig.status()["device_bytes"] < MEGABYTE
    with rig.holding("launch") as until_running:
        number = outer.client.send("run", **outer.request({"x": values(1000, 1)}))
        until_running()
        assert rig.status()["device_bytes"] >= 4_000_000
    outer.client.result_of(number)
    wait_until(lambda: rig.status()["device_bytes"] < MEGABYTE)
    with refused("limit_exceeded", 'input "x" of 2000x1'):
        check(2000)
    crowd = outer.client.call("allocate", bytes=3 * MEGABYTE)["buffer"]
    with refused("limit_exceeded", "[connection] device_bytes"):
        check(1000)
    outer.client.call("detach", buffer=crowd)
    rig.driver.fault("allocate", "fail")
    with refused("limit_exceeded", 'input "x" of 1000x1'):
        check(1000)
    rig.driver.heal("allocate")
    check(1000)


@pytest.mark.parametrize("shapes", [{}, {"x": [8, 1]}], ids=["open", "fixed"])
def test_an_output_that_is_left_out_is_neither_made_nor_copied(new_rig, shapes):
    rig = new_rig(discrete=1)
    outer = Sized(rig.client(), OUTER, shapes=shapes, example={} if shapes else {"x": [8, 1]})
    x = values(8, 1)

    def work_for(*wanted):
        before = [len(rig.driver.calls(kind)) for kind in ("launch", "transfer")]
        outer.rooms["z"][:] = outer.rooms["top"][:] = 0
        outer.run({"x": x}, wanted=wanted)
        for name, expected in (("z", x * (x * x).sum()), ("top", x * x.max())):
            assert np.array_equal(outer.rooms[name][:8], expected.ravel() * (name in wanted))
        return [len(rig.driver.calls(kind)) for kind in ("launch", "transfer")] - np.array(before)

    both = work_for("z", "top")
    savings = np.array([both - work_for("z"), both - work_for("top")])
    assert savings[:, 0].all()
    assert list(savings[:, 1]) == [1, 1]
    assert list(work_for()) == [0, 0]
    assert work_for("z", "top")[1] == both[1]


def test_a_kernel_with_two_outputs_stores_only_the_one_that_is_wanted(rig, client):
    nodes = [node("Neg", "x", "y"), node("Mul", "y y", "z")]
    document = {"inputs": [port("x", "n")], "nodes": nodes, "outputs": ["y", "z"]}
    graph = Sized(client, document, room=4 * MEGABYTE, example={"x": [MEGABYTE]})
    assert graph.loaded["launches"] == 1
    x = values(MEGABYTE)
    for name, expected in (("y", -x), ("z", x * x)):
        assert np.array_equal(graph.read(graph.run({"x": x}, wanted=[name]), name), expected)
        assert rig.status()["device_bytes"] < MEGABYTE


def test_a_decoders_ports_fit_a_channel_and_may_move_at_every_run(client):
    layers = [f"{layer}.decoder.{part}" for layer in range(32) for part in ("key", "value")]
    document = {
        "inputs": [port(f"past_key_values.{name}", "batch", 3, "length", 8) for name in layers],
        "nodes": [node("Neg", f"past_key_values.{name}", f"present.{name}") for name in layers],
        "outputs": [f"present.{name}" for name in layers],
    }
    graph = Sized(client, document)
    with client.channel() as channel:
        for length in (5, 6):
            feeds = {port["name"]: values(1, 3, length, 8) for port in document["inputs"]}
            names, rooms = list(graph.rooms), list(graph.rooms.values())
            graph.rooms = dict(zip(names[1:] + names[:1], rooms, strict=True))
            result = graph.run(feeds, channel)
            for name, feed in zip(document["outputs"], feeds.values(), strict=True):
                assert np.array_equal(graph.read(result, name), -feed)
    inputs = {name: {"shape": [0, 3, 2**40, 8]} for name in feeds}
    with refused("limit_exceeded", "and 58 more"):
        client.call("run", graph=graph.graph, inputs=inputs, prepare=True)


def test_small_inputs_reach_a_discrete_gpu_in_one_transfer(new_rig):
    rig = new_rig(discrete=1)
    adder = Adder(rig.client(), room=32768)
    for rows, writes in (5, 1), (600, 2), (1100, 2), (7, 1):
        adder.check(rows=(rows, rows))
        before = rig.driver.calls("transfer").count("write")
        adder.check(rows=(rows, rows))
        assert rig.driver.calls("transfer").count("write") - before == writes

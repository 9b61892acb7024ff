"""What stays on the device between runs: a graph's state, and buffers from `allocate`."""

import numpy as np
import pytest

from .rig import refused
from .sized import RECURRENT, Decoder, Sized, values
from .wire import SIZE, Scaler, code_of, wait_until

MEGABYTE = 1 << 20


def recurrent(client, **options):
    return Sized(client, RECURRENT, state={"next": "h"}, **options)


@pytest.mark.parametrize("width", [32, 3], ids=["in place", "staged"])
def test_state_is_appended_to_shortened_and_reset(client, width):
    graph = Decoder(client, width)
    graph.step()
    graph.step()
    graph.step(keep=2)
    graph.step(reset=True)
    x = {"x": values(1, 2, width)}
    with refused("too_small"):
        graph.run(x, reset=True, outputs={"y": {"bytes": 0}})
    assert graph.run(x, prepare=True, keep=0) == {"shapes": {"y": [1, 2, width]}}
    with refused("bad_request", 'input "past", a state: "keep" is 3'):
        graph.run(x, keep=3)
    with refused("bad_request", f'input "past" of 1x2x{width}'):
        graph.step(batch=2)
    with refused("bad_request", 'input "past": it is a state'):
        graph.run(x, inputs={"past": graph.place("x")})
    graph.step()


def test_a_state_that_is_replaced_starts_as_zeros_and_is_its_handles_own(client):
    graph, twin = (recurrent(client, example={"x": [2, 4], "h": [2, 4]}) for _ in range(2))
    x = values(2, 4)
    for turn, reset in ((1, False), (2, False), (3, False), (1, True), (2, False)):
        result = graph.run({"x": x}, reset=reset)
        assert np.array_equal(graph.read(result), -turn * x)
        assert "state_length" not in result
    assert np.array_equal(twin.read(twin.run({"x": x})), -x)
    with refused("bad_request", '"keep" cannot shorten it'):
        graph.run({"x": x}, keep=1)
    inputs = graph.request({"x": x})["inputs"] | {"h": {"shape": [1, 4]}}
    with refused("bad_request", 'it is 2x4, and takes another shape only with "reset"'):
        graph.run({}, inputs=inputs)
    with refused("bad_request", '"reset" is for a graph that was loaded with "state"'):
        Scaler(client).check(reset=True)


@pytest.mark.parametrize("device", [{}, {"discrete": 1}], ids=["shared", "discrete"])
def test_state_grows_within_the_limits_and_shrinks_after_a_reset(new_rig, device):
    rig = new_rig("[executor]\nshrink_ms = 50\n[connection]\ndevice_bytes = 20M\n", **device)
    graph = Decoder(rig.client(), room=5 * MEGABYTE)
    graph.step()
    graph.step(16000)
    # Once the staging has gone, the state is left room to stay, but not to double.
    wait_until(lambda: rig.status()["device_bytes"] < 3 * MEGABYTE)
    assert rig.status()["device_bytes"] >= graph.held.nbytes
    crowd = graph.client.call("allocate", bytes=16 * MEGABYTE)["buffer"]
    with refused("limit_exceeded", "[connection] device_bytes"):
        graph.step(16000)
    graph.client.call("detach", buffer=crowd)
    graph.step(16000)
    graph.step(reset=True)
    wait_until(lambda: rig.status()["device_bytes"] < MEGABYTE)
    graph.step()


def test_state_is_lost_with_a_run_or_an_executor(new_rig):
    rig = new_rig()
    graph = Decoder(rig.client())

    def check_it_is_lost():
        for options in ({}, {"keep": 0}, {"prepare": True}):
            with refused("state_lost"):
                graph.step(**options)
        graph.step(reset=True)

    graph.step()
    rig.kill_executor()
    check_it_is_lost()
    rig.driver.fault("launch", "fail", times=1, status=-4)
    with refused("limit_exceeded"):
        graph.step(reset=True)
    check_it_is_lost()
    with rig.holding("launch") as until_running:
        request = graph.request({"x": values(1, 2, 32)}, reset=True)
        sent = [graph.client.send("run", **request) for _ in range(2)]
        until_running()
        rig.kill_executor()
    assert [code_of(graph.client.reply_to(number)) for number in sent] == ["state_lost"] * 2
    check_it_is_lost()


class Chain:
    """Doubles into a buffer on the device, and triples out of it."""

    def __init__(self, client):
        self.client, self.first, self.second = client, Scaler(client, 2), Scaler(client, 3)
        self.buffer = client.call("allocate", bytes=1024)["buffer"]
        self.first.places[0] = np.arange(SIZE)

    def write(self, offset, **options):
        outputs = {"y": {"buffer": self.buffer, "offset": offset}}
        self.client.call("run", **self.first.request(outputs=outputs, **options))

    def read(self, offset):
        inputs = {"x": {"buffer": self.buffer, "offset": offset}}
        self.client.call("run", **self.second.request(inputs=inputs))
        return self.second.places[1] / 6


@pytest.mark.parametrize("device", [{}, {"discrete": 1}], ids=["shared", "discrete"])
def test_a_device_buffer_chains_graphs_and_starts_as_zeros(new_rig, device):
    rig = new_rig(**device)
    for _ in range(2):
        chain = Chain(rig.client())
        for offset in (0, 132):
            assert not chain.read(offset).any()
            transfers = len(rig.driver.calls("transfer"))
            chain.write(offset)
            assert np.array_equal(chain.read(offset), np.arange(SIZE))
            assert len(rig.driver.calls("transfer")) - transfers == 2 * len(device)
        with refused("bad_request", "lie outside"):
            chain.write(964)
        chain.client.call("detach", buffer=chain.buffer)


def test_what_a_device_buffer_has_lost_cannot_be_read(new_rig):
    rig = new_rig()
    chain = Chain(rig.client())
    chain.write(0)
    rig.kill_executor()
    chain.write(128)
    assert np.array_equal(chain.read(128), np.arange(SIZE))
    for offset in (0, 124, 132):
        with refused("state_lost", 'input "x"'):
            chain.read(offset)
    chain.write(0)
    with refused("deadline_exceeded"):
        chain.write(128, deadline_ms=0)
    with refused("state_lost"):
        chain.read(128)
    assert np.array_equal(chain.read(0), np.arange(SIZE))


def test_device_buffers_count_against_the_limits(new_rig):
    rig = new_rig("[connection]\ndevice_bytes = 1M\n")
    client = rig.client()
    buffer = client.call("allocate", bytes=MEGABYTE)["buffer"]
    assert (rig.status()["device_bytes"], rig.status()["buffer_bytes"]) == (MEGABYTE, 0)
    for size, code in ((1, "limit_exceeded"), (2**63 - 1, "limit_exceeded"), (-1, "bad_request")):
        with refused(code):
            client.call("allocate", bytes=size)
    client.call("detach", buffer=buffer)
    rig.driver.fault("allocate", "fail", times=1)
    with refused("limit_exceeded"):
        client.call("allocate", bytes=1)
    assert rig.status()["device_bytes"] == 0

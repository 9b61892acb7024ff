"""The executor gives back the memory of graphs that have gone."""

import re
from pathlib import Path

from .wire import Scaler, scaling, wait_until

MEGABYTE = 1 << 20


def own_bytes(pid):
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(r"^Anonymous:\s*(\d+)", rollup, re.MULTILINE)[1]) * 1024


def test_no_threads_heap_keeps_what_an_install_took(new_rig):
    # A discrete device's weights are a block that the driver takes from malloc.
    rig = new_rig(discrete=1)
    client, executor = rig.client(), rig.executor()
    Scaler(client)
    level = own_bytes(executor)

    def come_and_go(count, megabytes):
        documents = (scaling(factor, megabytes * MEGABYTE // 4) for factor in range(count))
        for graph in [client.call("load", graph=document)["graph"] for document in documents]:
            client.call("unload", graph=graph)
        wait_until(lambda: own_bytes(executor) < level + 3 * MEGABYTE)

    # This would teach malloc to take the rest from a heap. Each crowd then outgrows its holes.
    come_and_go(1, 28)
    for count in range(1, 7):
        come_and_go(count, 4)

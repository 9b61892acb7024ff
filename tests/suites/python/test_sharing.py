"""A process's sessions on one private daemon."""

import asyncio
import contextlib
import gc
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import opfuse
import pytest
from numpy.testing import assert_array_equal
from tools.driver import Driver
from tools.support.daemon import BUILD

from suites.daemon.wire import frozen, process_state, wait_until

from .models import X, doubling


@pytest.fixture(scope="module")
def caches(tmp_path_factory):
    return tmp_path_factory.mktemp("caches")


@pytest.fixture
def new_session(monkeypatch, caches):
    """With no options, as where the system has no daemon."""
    monkeypatch.delenv("OPFUSE_SOCKET")
    monkeypatch.setenv("XDG_CACHE_HOME", str(caches))
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(opfuse.Session(doubling(), **options))


def front_of(session):
    return int(Path(f"/proc/{session.status()['executor_pid']}/stat").read_text().split()[3])


def check(session):
    assert_array_equal(session.run(None, {"x": X})[0], 2 * X)


def test_the_cache_is_where_the_command_has_it(monkeypatch, new_session, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    new_session()
    assert (tmp_path / ".cache/opfuse/cache.db").exists()


def test_only_equal_settings_share(new_session, caches, tmp_path):
    sharing = [
        new_session(),
        new_session(precision="f16"),
        new_session(cache_dir=caches / "opfuse"),
    ]
    assert len(set(map(front_of, sharing))) == 1
    others = [new_session(private=True), new_session(private=True)]
    others.append(opfuse.Session(doubling(["rows", 3]), cache_dir=tmp_path))
    assert len(set(map(front_of, sharing + others))) == 4


def test_each_session_frees_its_own_and_the_last_ends_the_daemon(new_session):
    sessions = [opfuse.Session(doubling()) for _ in range(3)]
    last, front = sessions[-1], front_of(sessions[0])

    def holdings():
        return [last.status()[kind] for kind in ("graphs", "buffers", "channels")]

    list(map(check, sessions))
    assert holdings() == [3, 6, 3]
    sessions[0].close()
    sessions[0].close()
    wait_until(lambda: holdings() == [2, 4, 2])
    sessions.clear()
    gc.collect()
    wait_until(lambda: holdings() == [1, 2, 1])
    with pytest.raises(opfuse.InvalidGraph):
        opfuse.Session({})
    check(last)
    last.close()
    assert process_state(front) == ""
    check(new_session())


def test_many_sessions_from_many_threads(new_session):
    with ThreadPoolExecutor(8) as pool:
        sessions = list(pool.map(lambda _: new_session(), range(20)))
        list(pool.map(check, sessions))
    assert sessions[0].status()["channels"] == 20


def test_a_compile_holds_up_no_other_session(new_session, monkeypatch, tmp_path):
    driver = Driver(tmp_path)
    for name, value in driver.env.items():
        monkeypatch.setenv(name, value)
    first = new_session()
    earlier = driver.callers("build")
    driver.fault("build", "hang")
    with ThreadPoolExecutor(1) as pool:
        stuck = pool.submit(opfuse.Session, doubling([41, 43]))
        wait_until(lambda: driver.struck("build"))
        compilers = driver.callers("build") - earlier
        try:
            driver.heal("build")
            check(first)
            check(new_session())
            assert not stuck.done()
        finally:
            for pid in compilers:
                os.kill(pid, signal.SIGKILL)


def test_a_daemon_that_dies_is_replaced_once(new_session):
    sessions = [new_session() for _ in range(4)]
    list(map(check, sessions))
    front = front_of(sessions[0])
    os.kill(front, signal.SIGKILL)
    wait_until(lambda: process_state(front) == "Z")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, sessions))
    (replacement,) = set(map(front_of, sessions))
    assert replacement != front and process_state(front) == ""


def test_ctrl_c_in_a_constructor_spares_the_others(new_session):
    first = new_session()
    front = front_of(first)
    interrupt = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1])
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with frozen(front), pytest.raises(KeyboardInterrupt):
        interrupt.start()
        new_session()
    signal.signal(signal.SIGUSR1, before)
    assert [front_of(session) for session in (new_session(), new_session(), first)] == [front] * 3


def test_a_forked_child_gets_a_daemon_of_its_own(new_session):
    sessions = [new_session(), new_session()]
    front = front_of(sessions[0])
    child = os.fork()
    if child == 0:
        try:
            list(map(check, sessions))
            (own,) = set(map(front_of, sessions))
            for session in sessions:
                session.close()
            os._exit(0 if own != front and process_state(own) == "" else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    check(sessions[0])
    assert front_of(sessions[1]) == front


def test_asyncio_sessions_share_too(new_session):
    async def main():
        async with opfuse.AsyncSession(doubling()) as session:
            assert (await session.get_modelmeta()).graph_name == ""
            return (await session.status())["executor_pid"]

    assert new_session().status()["executor_pid"] == asyncio.run(main())


def test_a_daemon_that_cannot_start_is_reported(new_session, monkeypatch, tmp_path):
    (tmp_path / "opfused").symlink_to("/bin/false")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(opfuse.DeviceLost, match="ended as it started"):
        new_session()
    monkeypatch.setenv("PATH", str(BUILD))
    check(new_session())

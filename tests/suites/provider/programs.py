"""What the tests do in ONNX Runtime. It runs in a process for each release, as conftest.py says."""

import os
import signal
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

PROVIDER = "OpfuseExecutionProvider"
QUIET, INFO = 3, 1
sessions = []


def start(paths, environment):
    global onnxruntime, opfuse, plain_init
    sys.path[:0] = paths
    os.environ.update(environment)
    import onnxruntime
    import opfuse

    plain_init = onnxruntime.InferenceSession.__init__
    opfuse.enable_onnxruntime()
    onnxruntime.set_default_logger_severity(INFO)


def logged(function, *arguments, **options):
    """The function's result, and what went to standard error meanwhile."""
    with tempfile.TemporaryFile("w+") as log:
        kept = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            result = function(*arguments, **options)
        except Exception as error:
            raise RuntimeError(str(error)) from None  # ONNX Runtime's own cannot be pickled
        finally:
            os.dup2(kept, 2)
            os.close(kept)
        log.seek(0)
        return result, log.read()


def options_at(level):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = level, 1
    return options


def expected(model, feed):
    session = onnxruntime.InferenceSession.__new__(onnxruntime.InferenceSession)
    options = options_at(QUIET)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain_init(session, model, options, ["CPUExecutionProvider"])
    return session.run(None, feed)


def load(model, may_fall_back=True, may_pool=True, **options):
    """Replaces the session, and returns its providers."""
    sessions.clear()
    providers = [(PROVIDER, options), "CPUExecutionProvider"]
    new, settings = onnxruntime.InferenceSession, options_at(INFO)
    settings.enable_cpu_mem_arena = settings.enable_mem_pattern = may_pool
    sessions.append(new(model, settings, providers, enable_fallback=may_fall_back))
    return providers_in_use()


def unload():
    sessions.clear()


def providers_in_use():
    return sessions[0].get_providers()


def run(feed):
    return sessions[0].run(None, feed)


def run_in_threads(feeds):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(run, feeds))


def run_in_child(feed):
    """Whether a forked child gets what this process does, without falling back on the CPU."""
    (ours,) = run(feed)
    if not (child := os.fork()):
        is_right = False
        signal.alarm(60)
        try:
            is_right = (run(feed)[0] == ours).all() and PROVIDER in providers_in_use()
            unload()
        finally:
            os._exit(not is_right)
    return os.waitpid(child, 0)[1] == 0


def run_in_child_beside_a_thread(feed):
    """The same, while a thread is nearly always in a run."""
    is_done = threading.Event()

    def keep_running():
        while not is_done.is_set():
            run(feed)

    with ThreadPoolExecutor(2) as pool:
        running = [pool.submit(keep_running) for _ in range(2)]
        try:
            return run_in_child(feed)
        finally:
            is_done.set()
            for one in running:
                one.result()


def run_with_weights(model, name, weights, feed, adds_the_provider):
    """The second way is that of a C program, which no hook of Python's sees."""
    options, value = options_at(INFO), onnxruntime.OrtValue.ortvalue_from_numpy(weights)
    session = onnxruntime.InferenceSession.__new__(onnxruntime.InferenceSession)
    if adds_the_provider:
        devices = [one for one in onnxruntime.get_ep_devices() if one.ep_name == PROVIDER]
        options.add_provider_for_devices(devices, {})
    options.add_initializer(name, value)
    (plain_init if adds_the_provider else type(session).__init__)(session, model, options)
    return session.run(None, feed)


def first_providers(model, saved):
    """Of sessions that are made in each of the ways that programs have."""

    class Derived(onnxruntime.InferenceSession):
        def __init__(self):
            super().__init__(path_or_bytes=model, providers=["CPUExecutionProvider"])

    new, shared, saving = onnxruntime.InferenceSession, options_at(QUIET), options_at(QUIET)
    saving.optimized_model_filepath = saved
    made = [
        new(model),
        Derived(),
        new(model, shared, ["CPUExecutionProvider"], [{}]),
        new(model, sess_options=shared, providers=onnxruntime.get_available_providers()[-1:]),
        new(model, shared),
        new(model, saving),
    ]
    return [session.get_providers()[0] for session in made]

"""Each model's agreement with ONNX Runtime, and its time over one pass of its task."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import opfuse

from long.bench import deployed, peers, workers
from long.bench.sizes.passes import Race
from long.bench.sizes.setting import Setting
from long.bench.whole import tasks

CHUNK_SLACK_MS = 0.05

# By the name of the model's file.
Tasks = dict[str, Callable[[Setting], tasks.Task]]
PUBLISHED: Tasks = {
    "silero": tasks.silero,
    "whisper_encoder": tasks.whisper_encoder,
    "whisper_decoder": tasks.whisper_decoder,
    "piper": tasks.piper,
    "dinov2": tasks.dinov2,
    "rtdetr": partial(tasks.detector, 4, 640),
    "yolov8n_nms": partial(tasks.detector, 20, 640),
    "ssdlite": partial(tasks.detector, 40, 320),
}
# These need no network, and no package but PyTorch's, ONNX's and transformers.
SEEDED: Tasks = {
    "silero_seeded": tasks.silero_seeded,
    "whisper_encoder_seeded": tasks.whisper_encoder_seeded,
    "whisper_decoder_seeded": tasks.whisper_decoder_seeded,
    "piper_seeded": tasks.piper_seeded,
    "dinov2_seeded": tasks.dinov2,
    "rtdetr_seeded": PUBLISHED["rtdetr"],
    "yolo_nms_seeded": PUBLISHED["yolov8n_nms"],
    "ssdlite": PUBLISHED["ssdlite"],
}
GROUPS = {"whole": PUBLISHED, "whole_seeded": SEEDED}
TASKS = PUBLISHED | SEEDED


def select(names: list[str]) -> list[str]:
    return [row for row in TASKS if any(row in GROUPS.get(name, [name]) for name in names)]


def export_all(setting: Setting, names: list[str], jobs: int) -> None:
    """The seeded ones, at once. One that fails here fails again in its row, which says so."""
    folder, files = setting.space.models_folder, [f"{n}.onnx" for n in names if n in SEEDED]
    missing = [file for file in files if not (folder / file).exists()]
    jobs = max(min(jobs, len(missing)), 1)
    with workers.pool(jobs, jobs) as pool:
        for file in missing:
            pool.submit(deployed.fetch, file, folder)


def session_on(setting: Setting) -> Callable[..., opfuse.Session]:
    return partial(opfuse.Session, socket=setting.space.socket("untuned"))


def check_words(setting: Setting) -> None:
    ours = tasks.transcribe(setting, session_on(setting))
    theirs = tasks.transcribe(setting, peers.onnx_runtime_session)
    if ours != theirs:
        raise RuntimeError(f"Whisper hears {ours}, and in ONNX Runtime {theirs}")
    print("Whisper hears, as in ONNX Runtime:", *ours, sep="\n  ", flush=True)


def check(setting: Setting, name: str) -> bool:
    """Prints a line, and returns whether the error is within its bound."""
    path, task = setting.model(f"{name}.onnx"), TASKS[name](setting)
    with session_on(setting)(path) as session:
        error = task.error_of(task.job(session), task.job(peers.onnx_runtime_session(path)))
    verdict = "" if error <= task.tolerance else "  FAILED"
    print(f"{name:26} f32  error {error:.1e} of {task.tolerance:.1e}{verdict}", flush=True)
    if name == "whisper_decoder":
        check_words(setting)
    return not verdict


def time(setting: Setting, name: str) -> Iterator[dict]:
    task = TASKS[name](setting)
    with setting.cache() as cache:
        race = Race(setting.model(f"{name}.onnx"), task.job, cache, task.error_of)
        race.fill_cache()
        row = race.row(name, 1, setting.seconds) | {"tolerance": task.tolerance}
    if task.chunks:
        row |= {who: [ms / task.chunks for ms in row[who]] for who in ("ours", "theirs")}
        row["goal"] = round(1 + CHUNK_SLACK_MS / median(row["theirs"]), 3)
    yield row
    if name == "whisper_decoder":
        check_words(setting)

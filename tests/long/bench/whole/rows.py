"""Each model's agreement with ONNX Runtime, and its time over one pass of its task."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import opfuse

from long.bench import accuracy, deployed, peers, workers
from long.bench.sizes.passes import Race
from long.bench.sizes.setting import Setting
from long.bench.whole import tasks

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
QUANTIZED: Tasks = {
    "minilm_open_int8": tasks.sentences,
    "whisper_encoder_int8": tasks.whisper_encoder,
    "whisper_decoder_int8": tasks.whisper_decoder_int8,
    "smollm2_q4": partial(tasks.retelling, "smollm2_q4"),
    "smollm2_q4_table": partial(tasks.retelling, "smollm2_q4_table"),
}
QUANTIZED_SEEDED: Tasks = {
    "minilm_seeded_open_int8": tasks.sentences,
    "whisper_encoder_seeded_int8": tasks.whisper_encoder_seeded,
    "whisper_decoder_seeded_int8": tasks.whisper_decoder_seeded_int8,
    "smollm2_seeded_q4": partial(tasks.retelling, "smollm2_seeded_q4"),
}
GROUPS = {
    "whole": PUBLISHED,
    "whole_seeded": SEEDED,
    "whole_quantized": QUANTIZED,
    "whole_quantized_seeded": QUANTIZED_SEEDED,
}
TASKS = PUBLISHED | SEEDED | QUANTIZED | QUANTIZED_SEEDED


def select(names: list[str]) -> list[str]:
    return [row for row in TASKS if any(row in GROUPS.get(name, [name]) for name in names)]


def export_all(setting: Setting, names: list[str], jobs: int) -> None:
    """The seeded ones, at once. One that fails here fails again in its row, which says so."""
    folder = setting.space.models_folder
    files = [deployed.file_of(name) for name in names if name in SEEDED | QUANTIZED_SEEDED]
    missing = [file for file in files if not (folder / file).exists()]
    jobs = max(min(jobs, len(missing)), 1)
    with workers.pool(jobs, jobs) as pool:
        for file in missing:
            pool.submit(deployed.fetch, file, folder)


def session_on(setting: Setting) -> Callable[..., opfuse.Session]:
    return partial(opfuse.Session, socket=setting.space.socket("untuned"))


def check_words(setting: Setting, name: str) -> None:
    """A sentence that int8 ONNX Runtime hears in two ways, optimised and not, has no right text."""
    if name not in ("whisper_decoder", "whisper_decoder_int8"):
        return
    hear = partial(tasks.transcribe, setting, ending=name.removeprefix("whisper_decoder"))
    ours, usual = hear(session_on(setting)), hear(peers.onnx_runtime_session)
    plain = hear(peers.plain_session) if name in QUANTIZED else usual
    if any(one == other != text for text, one, other in zip(ours, usual, plain)):
        raise RuntimeError(f"Whisper hears {ours}, and in ONNX Runtime {usual}")
    print("Whisper hears, as in ONNX Runtime:", flush=True)
    for text, *theirs in zip(ours, usual, plain):
        print(f"  {text}" + (f"  (it hears either of {theirs})" if len(set(theirs)) > 1 else ""))


def reference(name: str, path: Path, task: tasks.Task, usual: list) -> tuple[list, float]:
    """The right results and their tolerance, given those of ONNX Runtime's usual session."""
    if name not in QUANTIZED | QUANTIZED_SEEDED:
        return usual, task.tolerance
    plain = task.job(peers.plain_session(path))
    return plain, accuracy.quantized_tolerance(task.error_of(usual, plain))


def check(setting: Setting, name: str) -> bool:
    """Prints a line, and returns whether all is within its bounds."""
    path, task = setting.model_called(name), TASKS[name](setting)
    with session_on(setting)(path) as session:
        results = task.job(session)
        share = accuracy.weights_share(setting.space, path)
    expected, allowed = reference(name, path, task, task.job(peers.onnx_runtime_session(path)))
    error = task.error_of(results, expected)
    good, line = error <= allowed, f"{name:26} f32  error {error:.1e} of {allowed:.1e}"
    if name in QUANTIZED | QUANTIZED_SEEDED:
        good, line = good and share <= accuracy.MOST_WEIGHTS, line + accuracy.weights_text(share)
    print(line + ("" if good else "  FAILED"), flush=True)
    check_words(setting, name)
    return good


def time(setting: Setting, name: str) -> Iterator[dict]:
    path, task = setting.model_called(name), TASKS[name](setting)
    with setting.cache() as cache:
        race = Race(path, task.job, cache, task.error_of)
        race.expected, allowed = reference(name, path, task, race.expected)
        race.fill_cache()
        row = race.row(name, setting.seconds) | {"tolerance": allowed}
    if task.chunks:
        row |= {who: [ms / task.chunks for ms in row[who]] for who in ("ours", "theirs")}
    yield row
    check_words(setting, name)

"""One operator with open sizes, run at several."""

import numpy as np
import opfuse


def constant(name: str, value: object, dtype: str = "int64") -> dict:
    array = np.asarray(value, dtype)
    return {"name": name, "dtype": dtype, "shape": array.shape, "data": array.tobytes()}


def run_in_one_plan(document: dict, feeds: list[dict], **options: object) -> list[np.ndarray]:
    """The first output for each of the feeds, of which only the first may need a plan."""
    with opfuse.Session(document, **options) as session:
        results = [session.run(None, feeds[0])[0]]
        plans = session.status()["late_plans"]
        results += [session.run(None, one)[0] for one in feeds[1:]]
        assert session.status()["late_plans"] == plans
    return results

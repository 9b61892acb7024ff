import json

import pytest

from suites.client.tools import Command


@pytest.fixture
def explain(tmp_path):
    """explain(document, target, *words, dimension=size...) gives the open plan for those sizes."""
    opfuse = Command(tmp_path)

    def plan_of(document, target, *words, **sizes):
        words += tuple(f"--shape={name}={size}" for name, size in sizes.items())
        words += ("--open",) if sizes else ()
        model = opfuse.write("model.json", document)
        return json.loads(opfuse("explain", model, "--target", target, "--json", *words).out)

    return plan_of

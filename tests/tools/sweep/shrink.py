"""Cuts a failing case down to one from which no output or operator can be taken."""

from dataclasses import replace


def smaller(case):
    made = [name for node in case.nodes for name in node["outputs"]]
    for name in made:
        if case.outputs != [name]:
            yield replace(case, outputs=[name]).pruned()
    for name in case.outputs if len(case.outputs) > 2 else []:
        yield replace(case, outputs=[other for other in case.outputs if other != name]).pruned()
    # Without its node, a tensor is an input that holds the right value.
    for node in reversed(case.nodes):
        if not set(node["outputs"]) & set(case.outputs):
            yield replace(case, nodes=[other for other in case.nodes if other is not node]).pruned()


def shrink(case, fails):
    def size(one):
        return len(one.nodes), len(one.outputs)

    while found := next((one for one in smaller(case) if size(one) < size(case) and fails(one)), 0):
        case = found
    return case

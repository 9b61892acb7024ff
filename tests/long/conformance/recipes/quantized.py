"""The quantised operators. Their nodes choose their own dtypes."""

from tools.support import quantized_nodes

from .draw import full_name, recipe

# layers.py has these at every opset.
OWN = [op for op in quantized_nodes.NODES if op not in ("QuantizeLinear", "DequantizeLinear")]


@recipe(" ".join(OWN))
def quantised(d):
    return quantized_nodes.Draw(full_name(d.schema), d.rng, tame=True).node()

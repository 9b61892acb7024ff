"""Seeded ONNX models that are built as published ones are, each with its meaning in NumPy.

Each has `model`, and a `run` like a session's that gives the reference's outputs.
"""

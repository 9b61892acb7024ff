"""Holds the operators to ONNX: its backend suite, and ONNX Runtime."""

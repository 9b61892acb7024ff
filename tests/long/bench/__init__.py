"""Real models, timed beside other stacks and checked against ONNX Runtime."""

"""Published programs, unchanged, with and without the provider for ONNX Runtime."""

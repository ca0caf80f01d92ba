"""The parts of an ONNX graph."""

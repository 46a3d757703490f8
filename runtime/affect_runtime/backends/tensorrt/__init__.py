"""Native TensorRT, 10.3 to 11, over NVIDIA's cuda-bindings and with no torch."""

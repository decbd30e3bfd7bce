"""Keras and QKeras networks: files to layers, layers to stages, stages to wires."""

"""Algorithms built from torch's elementwise operators and a backend's primitives."""

"""The CPU backend, named `numpy`: it is built on NumPy's vectorised sorts."""

"""The Triton kernels.

No program reads what another program of its launch writes, none reads back its own stores, and the
only atomic on device memory is an OR. So running programs one after another, as Triton's
interpreter does, hides no race. Loops with a run-time bound use `while`: `range` fails in the
interpreter of Triton 3.6.
"""

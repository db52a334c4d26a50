"""The backends. Each supplies the primitives of `base.Backend`."""

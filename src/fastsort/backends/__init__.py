"""The backends. Each supplies the primitives of `base.Backend`, with its own plan."""

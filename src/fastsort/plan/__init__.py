"""Problem and device in, plan out: the only home of thresholds."""

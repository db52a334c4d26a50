"""One file for each operation, and the machinery that they share."""

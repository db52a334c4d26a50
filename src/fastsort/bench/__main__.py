import sys

from fastsort.bench.cli import main

if __name__ == "__main__":
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # Not all have µ and ±.
    sys.exit(main(sys.argv[1:]))

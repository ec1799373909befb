"""The entry point."""

import gc
import sys


def main() -> None:
    # Analysis makes millions of small objects and no cycles, and the collector would scan them over and over.
    gc.set_threshold(200_000, 20, 100)
    try:
        from driftctl.cli.root import run
    except ImportError as error:
        print(f"driftctl: The installation is incomplete: {error}. Install driftctl again.", file=sys.stderr)
        sys.exit(3)
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()

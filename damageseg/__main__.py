import sys

from damageseg.cli.main import main

if __name__ == "__main__":  # spawned loader processes import this module too
    sys.exit(main())

import sys

from w2vbench.cli.eval import main

if __name__ == "__main__":  # reading the Wikipedia sample starts processes that import this file
    sys.exit(main())

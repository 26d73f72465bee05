import sys

from w2vbench.cli.eval import main

if __name__ == "__main__":  # the processes that parse the Wikipedia sample import this file
    sys.exit(main())

import sys

from w2vbench.cli import main

sys.exit(main())

import sys

from w2vbench.cli.main import main

sys.exit(main())

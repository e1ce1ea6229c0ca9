import sys

from gpfp.cli import main

sys.exit(main())

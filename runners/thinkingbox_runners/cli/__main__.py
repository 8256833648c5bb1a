import sys

from thinkingbox_runners.cli import main

sys.exit(main())

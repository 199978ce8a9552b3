import os
import sys

if sys.path[0] in ("", os.getcwd()):  # `python -m` puts the project's own folder on the import path
    del sys.path[0]

from mini_lsp.cli.main import main

main()

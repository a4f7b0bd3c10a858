"""Runs a command, and adds its peak resident memory to a file, as a line of KiB. usage: FILE COMMAND...

Linux starts a child's peak at its parent's, so the parent must be a process as small as this one.
"""

import os
import sys
from pathlib import Path

record, *command = sys.argv[1:]
_, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
with Path(record).open("a") as file:
    print(usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))

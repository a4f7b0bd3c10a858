"""Runs a command, and writes its wall seconds, CPU seconds and peak resident KiB to a file. usage: FILE COMMAND...

Linux starts a child's peak at its parent's, so the parent must be a process as small as this one.
"""

import os
import sys
import time

record, *command = sys.argv[1:]
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
with open(record, "w") as file:  # noqa: PTH123 - importing pathlib would add to that peak.
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))

import sys
from pathlib import Path

from cofferdam_build import BuildError
from cofferdam_build.component import build
from cofferdam_build.project import Project

if len(sys.argv) != 3:
    sys.exit("usage: python -m cofferdam_build PROJECT OUTPUT.wasm")
try:
    build(Project.read(Path(sys.argv[1])), Path(sys.argv[2]))
except (BuildError, OSError) as error:
    sys.exit(f"error: {error}")

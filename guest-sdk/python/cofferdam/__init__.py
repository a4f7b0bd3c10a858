"""Functions for Cofferdam pipelines, under the names that Apache Beam gives them: `import cofferdam as beam`.

The public modules are laid out as Beam's are. Behind them, `_wire` turns columns into Python values and back,
`_runtime` carries out the operations of the ABI, and `_image` prepares the interpreter that a component holds.
"""

import sys

from cofferdam import coders, metrics, pvalue, transforms, typehints, utils
from cofferdam._version import VERSION
from cofferdam.pvalue import Row, TaggedOutput
from cofferdam.transforms import combiners, userstate, window
from cofferdam.transforms.core import Combine, CombineFn, DoFn, Filter, FlatMap, Map, Partition, PartitionFn
from cofferdam.transforms.timeutil import TimeDomain
from cofferdam.typehints import with_input_types, with_output_types
from cofferdam.utils.timestamp import Duration, Timestamp

__version__ = VERSION

# Beam has a package with a module inside, such as `metrics.metric`, where one module does here.
for _module, _inner in ((coders, "coders"), (metrics, "metric"), (typehints, "typehints")):
    vars(_module).update({_inner: _module, "__path__": []})
    sys.modules[f"{_module.__name__}.{_inner}"] = _module

__all__ = [
    "Combine",
    "CombineFn",
    "DoFn",
    "Duration",
    "Filter",
    "FlatMap",
    "Map",
    "Partition",
    "PartitionFn",
    "Row",
    "TaggedOutput",
    "TimeDomain",
    "Timestamp",
    "coders",
    "combiners",
    "metrics",
    "pvalue",
    "transforms",
    "typehints",
    "userstate",
    "utils",
    "window",
    "with_input_types",
    "with_output_types",
]

from cofferdam.transforms import combiners, core, timeutil, userstate, window
from cofferdam.transforms.core import CombineFn, DoFn, PartitionFn
from cofferdam.transforms.timeutil import TimeDomain

__all__ = ["CombineFn", "DoFn", "PartitionFn", "TimeDomain", "combiners", "core", "timeutil", "userstate", "window"]

"""The classes that a function extends, and the decorators that export a plain one."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, TypeVar, overload

from cofferdam import _associativity, _params
from cofferdam._params import PerItem, Unsupported
from cofferdam._wire.types import Type
from cofferdam.coders import Coder

Function = TypeVar("Function", bound=Callable[..., Any])

_NOT_SPLITTABLE = "a splittable function must be written in Rust"
_CHECKS_OF_ASSOCIATIVITY = 4


class DoFn:
    """Gives any number of values for each row. The constructor takes the pipeline's `fn.args`."""

    ElementParam: Any = PerItem.ELEMENT
    TimestampParam: Any = PerItem.TIMESTAMP
    WindowParam: Any = PerItem.WINDOW
    PaneInfoParam: Any = PerItem.PANE
    WindowedValueParam: Any = PerItem.WINDOWED_VALUE
    KeyParam: Any = PerItem.KEY
    DynamicTimerTagParam: Any = PerItem.TIMER_TAG
    SideInputParam: Any = _params.SideInput()
    StateParam: Any = _params.State
    TimerParam: Any = _params.Timer
    SetupContextParam: Any = _params.SetupContext
    BundleContextParam: Any = _params.BundleContext
    RestrictionParam: Any = Unsupported("RestrictionParam", _NOT_SPLITTABLE)
    WatermarkEstimatorParam: Any = Unsupported("WatermarkEstimatorParam", _NOT_SPLITTABLE)
    BundleFinalizerParam: Any = Unsupported("BundleFinalizerParam", "a finalizer must be written in Rust")

    def setup(self, *args: Any, **kwargs: Any) -> None:
        """Runs once for each instance."""

    def start_bundle(self, *args: Any, **kwargs: Any) -> None:
        """Runs before a bundle's rows."""

    def process(self, *args: Any, **kwargs: Any) -> Any:
        """Takes a row. Yields its outputs, or returns an iterable of them or None."""
        raise NotImplementedError(f"{type(self).__name__} has no `process`")

    def process_batch(self, *args: Any, **kwargs: Any) -> Any:
        """Stands in for `process`. Takes a list of rows that share a time and a window, and yields lists of outputs."""
        raise NotImplementedError(f"{type(self).__name__} has no `process_batch`")

    @staticmethod
    def yields_elements(method: Function) -> Function:
        """Marks a `process_batch` that yields its outputs one by one."""
        vars(method)["_cofferdam_yields_batches"] = False
        return method

    @staticmethod
    def yields_batches(method: Function) -> Function:
        """Marks a `process` that yields lists of outputs."""
        vars(method)["_cofferdam_yields_batches"] = True
        return method

    def finish_bundle(self, *args: Any, **kwargs: Any) -> Any:
        """Runs after a bundle's rows, and may yield `WindowedValue`s."""

    def teardown(self, *args: Any, **kwargs: Any) -> None:
        """Runs when the job has ended well."""

    def infer_output_type(self, input_type: Type) -> Any:
        """The main output's type or hint, if it depends on the input's."""


class CombineFn:
    """Reduces a group's values to one. Its methods have Beam's parameters."""

    def setup(self, *args: Any, **kwargs: Any) -> None:
        """Runs once for each instance."""

    def create_accumulator(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no `create_accumulator`")

    def add_input(self, *args: Any, **kwargs: Any) -> Any:
        """Takes an accumulator and a value, and returns the accumulator."""
        raise NotImplementedError(f"{type(self).__name__} has no `add_input`")

    def add_inputs(self, accumulator: Any, elements: Iterable[Any], /, *args: Any, **kwargs: Any) -> Any:
        for element in elements:
            accumulator = self.add_input(accumulator, element, *args, **kwargs)
        return accumulator

    def merge_accumulators(self, *args: Any, **kwargs: Any) -> Any:
        """Takes one or more accumulators in an iterable, and returns one."""
        raise NotImplementedError(f"{type(self).__name__} has no `merge_accumulators`")

    def compact(self, accumulator: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Shrinks an accumulator before it leaves the sandbox."""
        return accumulator

    def extract_output(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no `extract_output`")

    def teardown(self, *args: Any, **kwargs: Any) -> None:
        """Runs when the job has ended well."""

    def apply(self, elements: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
        """The result for `elements` as one group."""
        accumulator = self.add_inputs(self.create_accumulator(*args, **kwargs), elements, *args, **kwargs)
        return self.extract_output(accumulator, *args, **kwargs)

    def get_accumulator_coder(self) -> Coder:
        return Coder()

    @staticmethod
    def from_callable(fn: Callable[..., Any]) -> "CombineFn":
        return CallableWrapperCombineFn(fn)

    @staticmethod
    def maybe_from_callable(fn: "CombineFn | Callable[..., Any]", has_side_inputs: bool = True) -> "CombineFn":
        return fn if isinstance(fn, CombineFn) else CallableWrapperCombineFn(fn)


class CallableWrapperCombineFn(CombineFn):
    """A function of an iterable, such as `sum`. It is also given its own results, so it must be associative."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        if not callable(fn):
            raise TypeError(f"{fn!r} is neither a CombineFn nor a function")
        self._fn = fn
        self._checks_left = 0 if fn in _associativity.KNOWN_TO_SUIT else _CHECKS_OF_ASSOCIATIVITY

    def create_accumulator(self, *args: Any, **kwargs: Any) -> list[Any]:
        return []

    def add_input(self, accumulator: list[Any], element: Any, /, *args: Any, **kwargs: Any) -> list[Any]:
        return self.add_inputs(accumulator, [element], *args, **kwargs)

    def add_inputs(self, accumulator: list[Any], elements: Iterable[Any], /, *args: Any, **kwargs: Any) -> list[Any]:
        values = [*accumulator, *elements]
        if not values:
            return []
        result = self._fn(values, *args, **kwargs)
        if self._checks_left and len(values) > 1:
            _associativity.check(lambda some: self._fn(some, *args, **kwargs), values, result)
            self._checks_left -= 1
        return [result]

    def merge_accumulators(self, accumulators: Iterable[list[Any]], /, *args: Any, **kwargs: Any) -> list[Any]:
        return self.add_inputs([], chain.from_iterable(accumulators), *args, **kwargs)

    def extract_output(self, accumulator: list[Any], /, *args: Any, **kwargs: Any) -> Any:
        return self._fn(accumulator, *args, **kwargs)


class PartitionFn:
    """Picks an output for each row."""

    def partition_for(self, *args: Any, **kwargs: Any) -> Any:
        """Takes a row and the number of outputs, and returns an output's index or name."""
        raise NotImplementedError(f"{type(self).__name__} has no `partition_for`")


class _Exporter:
    """A decorator that exports a plain function, and leaves it callable as it was."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    @overload
    def __call__(self, fn: Function, /) -> Function: ...
    @overload
    def __call__(self, /, *, infer_output_type: Callable[[Type], Any]) -> Callable[[Function], Function]: ...
    def __call__(self, fn: Any = None, /, *, infer_output_type: Callable[[Type], Any] | None = None) -> Any:
        def mark(fn: Any) -> Any:
            if not hasattr(fn, "__code__"):
                raise TypeError(f"only a `def` or a `lambda` can be exported, so wrap {fn!r} in one")
            vars(fn).update(_cofferdam_kind=self._kind, infer_output_type=infer_output_type)
            return fn

        return mark if fn is None else mark(fn)


Map = _Exporter("map")
FlatMap = _Exporter("flat-map")
Filter = _Exporter("filter")
Partition = _Exporter("partition")
Combine = _Exporter("combine")

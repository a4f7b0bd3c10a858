"""The interpreter for `language: python`: a function of each kind, whose arguments hold the code to run."""

from cofferdam_inline.export import InlineExport

MAP, FILTER, PARTITION, FLAT_MAP, DO, COMBINE = map(
    InlineExport, ("map", "filter", "partition", "flat-map", "do", "combine")
)

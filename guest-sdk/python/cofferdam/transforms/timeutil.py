class TimeDomain:
    """The clock that a timer is on: event time, or processing time."""

    WATERMARK = "WATERMARK"
    REAL_TIME = "REAL_TIME"

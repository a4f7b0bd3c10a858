from cofferdam.utils import timestamp, windowed_value

__all__ = ["timestamp", "windowed_value"]

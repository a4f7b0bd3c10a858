from typing import NamedTuple

import cofferdam as beam


class Order(NamedTuple):
    item: str
    quantity: str


class Counted(NamedTuple):
    item: str
    quantity: int


@beam.Map
def parse_order(order: Order) -> Counted:
    """Reads an order's quantity as a number."""
    return Counted(order.item, int(order.quantity))

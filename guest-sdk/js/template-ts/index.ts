import { map, t } from "cofferdam";

const Order = t.struct({ item: t.string, quantity: t.string });
const Counted = t.struct({ item: t.string, quantity: t.integer });

export const parseOrder = map(
  { doc: "Reads an order's quantity as a number.", input: Order, output: Counted },
  (order) => {
    if (!/^\d+$/.test(order.quantity)) throw new RangeError(`"${order.quantity}" is not a number`);
    return { item: order.item, quantity: Number(order.quantity) };
  },
);

#include <cofferdam.h>

CD_ROW(Order, (cd_string, item), (cd_string, quantity));
CD_ROW(Counted, (cd_string, item), (int64_t, quantity));

static cd_status parse_order(const Order *order, Counted *counted) {
    if (!cd_parse_int64(order->quantity, &counted->quantity)) {
        return CD_FAIL("BadQuantity", "`%.*s` is not a number", CD_SHOW(order->quantity));
    }
    counted->item = order->item;
    return CD_OK;
}

CD_MAP(parse_order, Order, Counted, .doc = "Reads an order's quantity as a number.");

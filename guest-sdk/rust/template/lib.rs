use cofferdam_sdk::{Result, Row};

#[derive(Row)]
struct Order<'a> {
    item: &'a str,
    quantity: &'a str,
}

#[derive(Debug, PartialEq, Row)]
struct Counted<'a> {
    item: &'a str,
    quantity: i64,
}

/// Reads an order's quantity as a number.
#[cofferdam_sdk::map]
fn parse_order(order: Order<'_>) -> Result<Counted<'_>> {
    Ok(Counted { item: order.item, quantity: order.quantity.parse()? })
}

cofferdam_sdk::export!(parse_order);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantity_must_be_a_number() {
        let parse = |quantity| parse_order(Order { item: "tea", quantity });
        assert_eq!(parse("2").unwrap(), Counted { item: "tea", quantity: 2 });
        assert_eq!(parse("two").unwrap_err().class(), Some("ParseIntError"));
    }
}

package main

import (
	"strconv"

	"cofferdam"
)

type Order struct{ Item, Quantity string }

type Counted struct {
	Item     string
	Quantity int
}

func parseOrder(order Order) (Counted, error) {
	quantity, err := strconv.Atoi(order.Quantity)
	if err != nil {
		return Counted{}, cofferdam.Errorf("BadQuantity", "%q is not a number", order.Quantity)
	}
	return Counted{order.Item, quantity}, nil
}

func init() {
	cofferdam.Map("parse_order", parseOrder, cofferdam.Doc("Reads an order's quantity as a number."))
}

// Go needs a main function, but a component never runs it.
func main() {}

package main

import "testing"

func TestAQuantityMustBeANumber(t *testing.T) {
	if got, err := parseOrder(Order{"tea", "2"}); err != nil || got != (Counted{"tea", 2}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := parseOrder(Order{"tea", "two"}); err == nil || err.Error() != `"two" is not a number` {
		t.Errorf("got the error %v", err)
	}
}

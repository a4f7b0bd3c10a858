package main

import (
	"strconv"
	"testing"
)

func TestTheSectionRunsToTheNextSlash(t *testing.T) {
	sections := map[string]string{"/shop/item/7": "shop", "/café?a=b": "café?a=b", "/": "", "//news": ""}
	for url, section := range sections {
		if got, err := parseClick(Click{1, "ann", url, 2}); err != nil || got != (Parsed{1, "ann", section, 2}) {
			t.Errorf("%s gave %v, %v", url, got, err)
		}
	}
}

func TestAURLMustStartWithASlash(t *testing.T) {
	_, err := parseClick(Click{URL: "shop/item"})
	if err == nil || err.Error() != "the URL does not start with a slash: shop/item" {
		t.Errorf("got the error %v", err)
	}
}

func TestTheCountIsExactForShortAndLongLists(t *testing.T) {
	var fn CountDistinct
	for distinct := 1; distinct < 3*few; distinct++ {
		var halves [2][]string
		for n := range 5 * distinct {
			if err := fn.AddInput(&halves[n%2], strconv.Itoa(n%distinct)); err != nil {
				t.Fatal(err)
			}
		}
		if err := fn.Merge(&halves[0], halves[1]); err != nil {
			t.Fatal(err)
		}
		fn.Compact(&halves[0])
		if got, _ := fn.Extract(halves[0]); got != int64(distinct) {
			t.Errorf("counted %d of %d", got, distinct)
		}
	}
}

// The functions of the clicks job, in Go.
package main

import "cofferdam"

func init() {
	cofferdam.Component("udfs-go", "0.1.0", "Apache-2.0")
	cofferdam.Map("parse_click", parseClick, cofferdam.Doc("Takes the site section from a click's URL."))
	cofferdam.Combine("count_distinct", CountDistinct{}, cofferdam.Doc("Counts the distinct strings, exactly."))
}

func main() {}

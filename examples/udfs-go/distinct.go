package main

import "slices"

// few is how many strings it is quicker to look at than to hash.
const few = 16

// CountDistinct keeps a list of strings. Repeats may get in, and Compact takes them out.
type CountDistinct struct{}

func (CountDistinct) Create() []string {
	return make([]string, 0, few/2)
}

func (CountDistinct) AddInput(seen *[]string, value string) error {
	if len(*seen) > few || !slices.Contains(*seen, value) {
		*seen = append(*seen, value)
	}
	return nil
}

func (c CountDistinct) Merge(seen *[]string, other []string) error {
	for _, value := range other {
		if err := c.AddInput(seen, value); err != nil {
			return err
		}
	}
	return nil
}

func (CountDistinct) Compact(seen *[]string) {
	if len(*seen) <= few {
		return
	}
	known := make(map[string]struct{}, len(*seen))
	*seen = slices.DeleteFunc(*seen, func(value string) bool {
		before := len(known)
		known[value] = struct{}{}
		return len(known) == before
	})
}

func (CountDistinct) Extract(seen []string) (int64, error) {
	return int64(len(seen)), nil
}

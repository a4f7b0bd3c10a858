package main

import (
	"strings"

	"cofferdam"
)

type Click struct {
	TS    int64
	User  string
	URL   string
	Bytes int64
}

type Parsed struct {
	TS      int64
	User    string
	Section string
	Bytes   int64
}

func parseClick(click Click) (Parsed, error) {
	path, ok := strings.CutPrefix(click.URL, "/")
	if !ok {
		return Parsed{}, cofferdam.Errorf("BadUrl", "the URL does not start with a slash: %s", click.URL)
	}
	if end := strings.IndexByte(path, '/'); end >= 0 {
		path = path[:end]
	}
	return Parsed{click.TS, click.User, path, click.Bytes}, nil
}

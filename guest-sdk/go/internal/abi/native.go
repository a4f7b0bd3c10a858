//go:build !wasip1

package abi

import (
	"io"
	"log"
	"os"
	"path/filepath"
)

// Counted holds what the host would have been told to count.
var Counted = map[string]int64{}

// Log adds a line to the job's log.
func Log(level int32, text string) {
	log.Printf("%s: %s", [...]string{"debug", "info", "warn", "error"}[level], text)
}

// Count adds to a counter.
func Count(name string, amount int64) {
	Counted[name] += amount
}

// FileSize gives the size of a granted file. In a test, those are the files in testdata.
func FileSize(name string) (size int64, isGranted bool) {
	info, err := os.Stat(filepath.Join("testdata", name))
	if err != nil {
		return 0, false
	}
	return info.Size(), true
}

// ReadFile reads some of a granted file, and nothing only at its end.
func ReadFile(name string, offset int64, buffer []byte) (int, error) {
	file, err := os.Open(filepath.Join("testdata", name))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	length, err := file.ReadAt(buffer, offset)
	if err == io.EOF {
		err = nil
	}
	return length, err
}

package cofferdam

import (
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"cofferdam/internal/abi"
)

// Level is how much a log line matters.
type Level int32

// The levels, from the least urgent.
const (
	LevelDebug Level = iota
	LevelInfo
	LevelWarn
	LevelError
)

// Logf adds a line to the job's log.
func Logf(level Level, format string, args ...any) {
	abi.Log(int32(min(max(level, LevelDebug), LevelError)), validText(fmt.Sprintf(format, args...)))
}

// Counter is summed in the sandbox until a bundle ends, so it is cheap enough for every row.
type Counter struct {
	total atomic.Int64
	// reported is how much of the total the host knows.
	reported int64
}

var counters sync.Map

// NewCounter is the counter that has a name. Keep it in a variable, since finding it costs more than adding to it.
func NewCounter(name string) *Counter {
	counter, _ := counters.LoadOrStore(validText(name), new(Counter))
	return counter.(*Counter)
}

// Add adds to the counter.
func (c *Counter) Add(amount int64) {
	c.total.Add(amount)
}

// Value is all that this instance, or this test program, has added.
func (c *Counter) Value() int64 {
	return c.total.Load()
}

func flushCounters() {
	counters.Range(func(name, value any) bool {
		counter := value.(*Counter)
		if total := counter.Value(); total != counter.reported {
			abi.Count(name.(string), total-counter.reported)
			counter.reported = total
		}
		return true
	})
}

// Open opens a file that the pipeline grants under `fn.files`. In a test it opens testdata/name.
func Open(name string) (*io.SectionReader, error) {
	size, isGranted := abi.FileSize(validText(name))
	if !isGranted {
		return nil, fmt.Errorf("`%s` is not under `fn.files`: %w", name, fs.ErrNotExist)
	}
	return io.NewSectionReader(grantedFile(validText(name)), 0, size), nil
}

// ReadFile reads all of a file that [Open] can open.
func ReadFile(name string) ([]byte, error) {
	file, err := Open(name)
	if err != nil {
		return nil, err
	}
	contents := make([]byte, file.Size())
	_, err = io.ReadFull(file, contents)
	return contents, err
}

type grantedFile string

func (name grantedFile) ReadAt(buffer []byte, offset int64) (int, error) {
	for done := 0; done < len(buffer); {
		length, err := abi.ReadFile(string(name), offset+int64(done), buffer[done:])
		if err == nil && length == 0 {
			err = io.EOF
		}
		if done += length; err != nil {
			return done, err
		}
	}
	return len(buffer), nil
}

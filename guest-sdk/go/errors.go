package cofferdam

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
)

// Error is an error with a class for its dead letter, and the place where it was made.
type Error struct {
	Class   string
	err     error
	callers []uintptr
}

// Errorf is [fmt.Errorf] with a class, and with the file and line of the call.
func Errorf(class, format string, args ...any) error {
	return newError(class, fmt.Errorf(format, args...), 1)
}

// newError records depth frames, from its caller's caller outwards.
func newError(class string, err error, depth int) *Error {
	callers := make([]uintptr, depth)
	return &Error{class, err, callers[:runtime.Callers(3, callers)]}
}

func (e *Error) Error() string { return e.err.Error() }

func (e *Error) Unwrap() error { return e.err }

// protect turns a panic into an error.
func protect(run func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = newError("panic", fmt.Errorf("%v", value), 32)
		}
	}()
	return run()
}

type failure struct {
	Message string  `json:"message"`
	Class   *string `json:"class"`
	Stack   *string `json:"stack"`
}

// failureOf places an error that has no place of its own at the start of the function that returned it.
func failureOf(err error, source code) failure {
	class, stack := "", ""
	if placed, ok := errors.AsType[*Error](err); ok {
		class, stack = placed.Class, userFrames(placed.callers)
	} else {
		class, stack = typeName(err), source.place()
	}
	return failure{validText(err.Error()), textOrNull(class), textOrNull(stack)}
}

func validText(text string) string {
	return strings.ToValidUTF8(text, "\uFFFD")
}

func textOrNull(text string) *string {
	if text == "" {
		return nil
	}
	return new(validText(text))
}

// typeName skips the types of errors.New and fmt.Errorf, which say nothing.
func typeName(err error) string {
	for ; err != nil; err = errors.Unwrap(err) {
		name := strings.TrimPrefix(reflect.TypeOf(err).String(), "*")
		if !strings.HasPrefix(name, "errors.") && !strings.HasPrefix(name, "fmt.") {
			return strings.TrimPrefix(name, "main.")
		}
	}
	return ""
}

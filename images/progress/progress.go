// Package progress lets long work say what it is doing without knowing about terminals.
package progress

import "github.com/everyarch/everyarch/images/platform"

// Event says that an image, or one platform of it, has reached a step.
type Event struct {
	Image    string
	Platform platform.Platform // zero for the image as a whole
	Step     string            // such as "compile", "verify" or "sign"
	Done     bool              // the step has ended
}

// Func receives events from many goroutines at once. A nil Func drops them.
type Func func(Event)

// Start reports that a step begins, and returns the function that reports its end.
func (f Func) Start(image string, p platform.Platform, step string) (done func()) {
	if f == nil {
		return func() {}
	}
	f(Event{Image: image, Platform: p, Step: step})
	return func() { f(Event{Image: image, Platform: p, Step: step, Done: true}) }
}

package report

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/everyarch/everyarch/images/progress"
)

// slowStep is how long a step has to take for a log to say so.
const slowStep = 5 * time.Second

// LogProgress returns progress as plain lines: one when an image first reaches a step,
// and one when a slow step ends.
func LogProgress(w io.Writer) progress.Func {
	var mutex sync.Mutex
	announced := map[progress.Event]bool{}
	started := map[progress.Event]time.Time{}
	return func(event progress.Event) {
		mutex.Lock()
		defer mutex.Unlock()
		ofImage := progress.Event{Image: event.Image, Step: event.Step}
		if !event.Done {
			started[event] = time.Now()
			if !announced[ofImage] {
				announced[ofImage] = true
				fmt.Fprintln(w, describe(ofImage))
			}
			return
		}
		event.Done = false
		if start, found := started[event]; found && time.Since(start) >= slowStep {
			fmt.Fprintln(w, describe(event), "took", time.Since(start).Round(time.Second))
		}
		delete(started, event)
	}
}

func describe(event progress.Event) string {
	return Line(strings.TrimPrefix(strings.TrimSpace(Line(event.Image)+" "+event.Platform.String())+": "+event.Step, ": "))
}

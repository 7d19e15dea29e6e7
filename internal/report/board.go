package report

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/progress"
)

// boardDelay keeps quick commands, and bursts of output, from flickering.
const boardDelay = 100 * time.Millisecond

// Board shows a live line for each image and platform at work, below the terminal's other output.
type Board struct {
	terminal io.Writer
	mutex    sync.Mutex
	lines    []*boardLine
	// shown is nil while the board is off the screen.
	shown *mpb.Progress
	timer *time.Timer
	// midLine is set while a prompt, or other unfinished line, has the cursor.
	midLine, closed bool
}

type boardLine struct {
	target
	steps []string
	since time.Time
	bar   *mpb.Bar
	// status is read by mpb's goroutines, which must not wait for the board's mutex.
	status atomic.Pointer[lineStatus]
}

type lineStatus struct {
	steps string
	since time.Time
}

// NewBoard returns a Board that draws on terminal. All other output must go through Beside.
func NewBoard(terminal io.Writer) *Board { return &Board{terminal: terminal} }

// Update is a progress.Func.
func (b *Board) Update(event progress.Event) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	t := target{event.Image, event.Platform}
	at := slices.IndexFunc(b.lines, func(l *boardLine) bool { return l.target == t })
	if at < 0 {
		at, b.lines = len(b.lines), append(b.lines, &boardLine{target: t})
	}
	b.lines[at].update(event)
	slices.SortFunc(b.lines, func(x, y *boardLine) int {
		return cmp.Or(cmp.Compare(x.image, y.image), platform.Compare(x.platform, y.platform))
	})
	// An image leaves the board as a whole, so that lines do not jump between its steps.
	if !slices.ContainsFunc(b.lines, func(l *boardLine) bool { return l.image == t.image && len(l.steps) > 0 }) {
		b.lines = slices.DeleteFunc(b.lines, func(l *boardLine) bool {
			if l.image == t.image {
				l.hide()
			}
			return l.image == t.image
		})
	}
	if b.shown != nil {
		b.show()
	} else {
		b.showSoon()
	}
}

// Beside returns a writer to the same terminal that takes the board away while it writes.
func (b *Board) Beside(w io.Writer) io.Writer { return Beside{b, w} }

// Beside is a writer that shares a terminal with its Board.
type Beside struct {
	Board  *Board
	writer io.Writer
}

func (s Beside) Write(text []byte) (int, error) {
	b := s.Board
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.hide()
	if len(text) > 0 {
		b.midLine = text[len(text)-1] != '\n'
	}
	b.showSoon()
	return s.writer.Write(text)
}

// Close takes the board away for good.
func (b *Board) Close() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.closed = true
	b.hide()
}

func (b *Board) showSoon() {
	if b.timer != nil || len(b.lines) == 0 {
		return
	}
	b.timer = time.AfterFunc(boardDelay, func() {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.timer = nil
		if !b.closed && !b.midLine {
			b.show()
		}
	})
}

func (b *Board) show() {
	if b.shown == nil {
		b.shown = mpb.New(mpb.WithOutput(b.terminal), mpb.ForceTTY(), mpb.WithAutoRefresh(), mpb.WithRefreshRate(boardDelay))
	}
	for place, l := range b.lines {
		if l.bar != nil {
			b.shown.UpdateBarPriority(l.bar, place, false)
			continue
		}
		// Add fails only once the terminal has, and progress is then no loss.
		l.bar, _ = b.shown.Add(0, nil, mpb.BarPriority(place), mpb.BarFillerTrim(), mpb.PrependDecorators(
			decor.Name(longDigest.ReplaceAllString(Line(l.image), "$1..."), decor.WCSyncSpaceR),
			decor.Name(Line(l.platform.String()), decor.WCSyncSpaceR),
			decor.Any(l.describe),
		))
	}
}

func (b *Board) hide() {
	if b.shown == nil {
		return
	}
	for _, l := range b.lines {
		l.hide()
	}
	b.shown.Wait()
	b.shown = nil
}

func (l *boardLine) update(event progress.Event) {
	if !event.Done {
		l.steps, l.since = append(l.steps, event.Step), time.Now()
	} else if at := slices.Index(l.steps, event.Step); at >= 0 {
		l.steps = slices.Delete(l.steps, at, at+1)
	}
	l.status.Store(&lineStatus{Line(strings.Join(slices.Compact(slices.Clone(l.steps)), ", ")), l.since})
}

func (l *boardLine) describe(decor.Statistics) string {
	status := l.status.Load()
	if status.steps == "" {
		return " waiting"
	}
	return " " + status.steps + " " + time.Since(status.since).Round(boardDelay).String()
}

func (l *boardLine) hide() {
	if l.bar != nil {
		l.bar.Abort(true)
		l.bar = nil
	}
}

package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/progress"
)

func TestLogProgressIsBrief(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		steps := LogProgress(&log)
		slow := steps.Start("web", s390x, "compile")
		steps.Start("web", amd64, "compile")()
		time.Sleep(20 * time.Second)
		slow()
		steps.Start("web\n", platform.Platform{}, "sign")()
		if diff := cmp.Diff("web: compile\nweb linux/s390x: compile took 20s\nweb\\n: sign\n", log.String()); diff != "" {
			t.Error(diff)
		}
	})
}

// screen is a terminal that knows the one movement that mpb makes: up some lines, and erase from there.
type screen struct {
	sync.Mutex
	written string
}

func (s *screen) Write(text []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	s.written += string(text)
	return len(text), nil
}

func (s *screen) String() string {
	s.Lock()
	defer s.Unlock()
	erase, text := regexp.MustCompile(`\x1b\[(\d+)A\x1b\[J`), s.written
	for at := erase.FindStringSubmatchIndex(text); at != nil; at = erase.FindStringSubmatchIndex(text) {
		count, _ := strconv.Atoi(text[at[2]:at[3]])
		lines := strings.SplitAfter(text[:at[0]], "\n")
		text = strings.Join(lines[:len(lines)-1-count], "") + text[at[1]:]
	}
	return regexp.MustCompile(` [\d.]+m?s\n`).ReplaceAllString(text, "\n")
}

func TestBoardLeavesOtherOutputWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		terminal := &screen{}
		board := NewBoard(terminal)
		steps, beside := progress.Func(board.Update), board.Beside(terminal)
		shows := func(want string) {
			t.Helper()
			time.Sleep(time.Second)
			if diff := cmp.Diff(want, terminal.String()); diff != "" {
				t.Error(diff)
			}
		}
		second := steps.Start("web", s390x, "compile")
		shows("web linux/s390x  compile\n")
		first := steps.Start("web", amd64, "compile")
		shows("web linux/amd64  compile\nweb linux/s390x  compile\n")
		first()
		fmt.Fprint(beside, "Password: ")
		shows("Password: ")
		fmt.Fprintln(beside)
		shows("Password: \nweb linux/amd64  waiting\nweb linux/s390x  compile\n")
		second()
		steps.Start("db\x1b", arm64, "verify")
		shows("Password: \ndb\\x1b linux/arm64  verify\n")
		board.Close()
		fmt.Fprintln(beside, "OK")
		shows("Password: \nOK\n")
	})
}

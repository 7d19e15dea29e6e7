//go:build e2e

package bench

import (
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/everyarch/everyarch/internal/testkit"
)

// A quick scenario gets more rounds, up to either of these.
const (
	maxRounds   = 21
	roundBudget = 3 * time.Second
)

// contender is a command, and what was measured of it.
type contender struct {
	name, command string
	// dir is where the command runs, below the lab's directory.
	dir string
	// before and check are not timed. check gets the standard output.
	before func()
	check  func(output string)
	limits limits

	wall, cpu []time.Duration
	memory    int // KiB
	requests  int
	// downloads counts the GETs of each layer.
	downloads map[string]int
}

func (c *contender) ours() bool { return strings.HasPrefix(c.command, "everyarch") }

// race runs the contenders in turn, round after round. So a warm run follows the cold one that fills its cache.
// The first round counts requests and memory, and is timed only where that costs nothing.
func (l *lab) race(contenders ...*contender) {
	contenders = slices.DeleteFunc(contenders, func(c *contender) bool { return !*peersFlag && !c.ours() })
	l.route(true)
	began, timed := time.Now(), 0
	for _, c := range contenders {
		l.count(c)
	}
	if l.far || l.once {
		timed++
	} else {
		l.route(false)
		began = time.Now()
		for _, c := range contenders {
			c.wall, c.cpu = nil, nil
		}
	}
	for ; !l.enough(timed, time.Since(began)); timed++ {
		for _, c := range contenders {
			l.time(c)
		}
	}
}

func (l *lab) enough(rounds int, spent time.Duration) bool {
	if *roundsFlag > 0 {
		return l.once || rounds >= *roundsFlag
	}
	return l.once || rounds >= maxRounds || rounds >= max(l.rounds, 1) && spent > roundBudget
}

// count takes peak memory from GNU time, since Linux charges a child of this process with this process's peak.
func (l *lab) count(c *contender) {
	c.downloads = map[string]int{}
	for _, request := range l.time(c, "time", "-f", "%M", "-o", l.path("memory")) {
		c.requests++
		if digest := path.Base(request.URI); request.Method == http.MethodGet && l.layers[digest] {
			c.downloads[digest]++
		}
	}
	text, err := os.ReadFile(l.path("memory"))
	testkit.Check(l.b, err)
	c.memory, err = strconv.Atoi(strings.TrimSpace(string(text)))
	testkit.Check(l.b, err)
}

// time runs the command once, checks its result, and returns the requests that the proxies saw.
func (l *lab) time(c *contender, wrapper ...string) (requests []testkit.Request) {
	if c.before != nil {
		c.before()
	}
	for _, s := range l.servers {
		s.proxy.Forget()
		if l.far {
			s.proxy.Delay(farAway)
		}
	}
	argv := slices.Concat(wrapper, l.argv(c.command))
	var stdout, stderr strings.Builder
	cmd := l.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = l.path(c.dir), &stdout, &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		l.b.Fatalf("%s: %v\n%.4000s%.4000s", l.expand(c.command), err, &stdout, &stderr)
	}
	wall, cpu := time.Since(began), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
	c.wall, c.cpu = append(c.wall, wall), append(c.cpu, cpu)
	for _, s := range l.servers {
		requests = append(requests, s.proxy.Requests("")...)
		s.proxy.Delay(0)
	}
	if testing.Verbose() {
		l.b.Logf("%s, CPU %s: %.300s", seconds(wall), seconds(cpu), l.expand(c.command))
		if c.ours() && wrapper != nil {
			l.b.Logf("its requests: %s", requests)
		}
	}
	if c.check(stdout.String()); l.b.Failed() {
		l.b.Fatalf("wrong result from %s", l.expand(c.command))
	}
	return requests
}

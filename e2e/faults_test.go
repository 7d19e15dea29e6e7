//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/everyarch/everyarch/internal/testkit"
)

var (
	faultCount = flag.Int("faults.count", 2, "trials of each kind of fault; 200 fails every request of a release in every way")
	faultSeed  = flag.Uint64("faults.seed", 1, "seed of the sampled requests and the moments of the kills")
)

// faultRig releases a new edition of an image over an old one.
type faultRig struct {
	*testkit.Shell
	key      string
	oldDir   string
	old, new string // digests
	random   *rand.Rand
}

func newFaultRig(t *testing.T) *faultRig {
	t.Helper()
	r := &faultRig{random: rand.New(rand.NewPCG(*faultSeed, 0)), oldDir: t.TempDir()}
	r.Shell, r.key = releaseKey(testkit.NewShell(t))
	r.WriteProject("floating-tags: [latest]\n", "app")
	r.Commit("v1.0.0")
	_, r.old, _ = strings.Cut(releasedRef(r.Must("everyarch", r.args("oci:"+r.oldDir)...)), "@")
	r.WritePrograms("app", "second")
	r.Commit("v1.1.0")
	_, r.new, _ = strings.Cut(releasedRef(r.Must("everyarch", r.args("oci:"+t.TempDir())...)), "@")
	return r
}

func (r *faultRig) args(registry string) []string {
	return []string{"release", "--registry", registry, "--key", r.key + ".key"}
}

// start puts the old release at the registry.
func (r *faultRig) start(registry string) {
	r.T.Helper()
	r.Must("everyarch", "publish", "oci:"+r.oldDir+"/app:v1.0.0", "--to", registry+"/app:v1.0.0", "--no-sign")
}

// judge checks that each tag is the old index or the whole, signed new one, and returns whether both are new.
func (r *faultRig) judge(trial, registry string) (finished bool) {
	r.T.Helper()
	digests := map[string]string{}
	for _, tag := range []string{"v1.1.0", "latest"} {
		ref := registry + "/app:" + tag
		reader, err := testkit.NewOpener(r.T).Reader(r.T.Context(), testkit.Ref(r.T, ref))
		testkit.Check(r.T, err)
		if desc, err := reader.Resolve(r.T.Context(), tag); err == nil {
			digests[tag] = desc.Digest.String()
		}
	}
	switch version, latest := digests["v1.1.0"], digests["latest"]; {
	case version == "" && latest == r.old, version == r.new && (latest == r.old || latest == r.new):
	default:
		r.T.Fatalf("%s: the tags are %v; old is %s, new is %s", trial, digests, r.old, r.new)
	}
	refs := []string{registry + "/app:latest"}
	if digests["v1.1.0"] != "" {
		refs = append(refs, registry+"/app:v1.1.0")
	}
	// An index that is signed alone would only warn.
	if outcome := r.Run("everyarch", append([]string{"verify", "--no-cache", "--fail-on=warning", "--public-key", r.key + ".pub"}, refs...)...); outcome.Status != 0 {
		r.T.Fatalf("%s: a tag is not whole and signed:\n%s%s", trial, outcome.Stdout, outcome.Stderr)
	}
	return digests["latest"] == r.new
}

// recovers judges the state that a run left, and that running again finishes the job.
func (r *faultRig) recovers(trial, registry string, status int) (wasFinished bool) {
	r.T.Helper()
	wasFinished = r.judge(trial, registry)
	if status == 0 && !wasFinished || status == 1 {
		r.T.Fatalf("%s: exit %d, finished: %v", trial, status, wasFinished)
	}
	if status != 0 {
		if again := r.Run("everyarch", r.args(registry)...); again.Status != 0 || !r.judge(trial+", run again", registry) {
			r.T.Fatalf("%s: running again did not finish the job:\n%s", trial, again.Stderr)
		}
	}
	return wasFinished
}

// sampler deals numbers from 1 to limit, and repeats none before it has dealt all.
func (r *faultRig) sampler(limit int) func() []int {
	deck, next := r.random.Perm(limit), 0
	return func() (numbers []int) {
		for range min(*faultCount, limit) {
			numbers, next = append(numbers, deck[next%limit]+1), next+1
		}
		return numbers
	}
}

// throughProxy releases to a new registry, and returns how many requests that took and whether it finished.
func (r faultRig) throughProxy(t *testing.T, referrers bool, rule testkit.Rule, killAt int) (requests int, finished bool) {
	r.Shell = r.With()
	r.T = t
	host := testkit.NewRegistry(t, testkit.RegistryOptions{Referrers: referrers}).Host
	proxy := testkit.NewProxy(t, host)
	r.start(host)
	cmd, started := r.Command("everyarch", append(r.args(proxy.Host), "--registry-timeout=1s")...), make(chan struct{})
	proxy.Inject(func(request testkit.Request) testkit.Fault {
		if <-started; request.N == killAt {
			_ = cmd.Process.Kill()
		}
		return rule(request)
	})
	err := cmd.Start()
	close(started)
	testkit.Check(t, err)
	_ = cmd.Wait()
	requests = proxy.Count("")
	proxy.Inject(nil)
	return requests, r.recovers(t.Name(), proxy.Host, cmd.ProcessState.ExitCode())
}

func TestFaultsInARegistryLeaveNoBadTag(t *testing.T) {
	t.Parallel()
	r, none := newFaultRig(t), testkit.Nth(0, testkit.Pass)
	requests, _ := r.throughProxy(t, false, none, 0)
	var trials int
	var unfinished atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d trials of a release of %d requests; %d were left unfinished", trials, requests, unfinished.Load())
	})
	trial := func(name string, referrers bool, rule testkit.Rule, killAt int) {
		trials++
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, finished := r.throughProxy(t, referrers, rule, killAt); !finished {
				unfinished.Add(1)
			}
		})
	}

	sample := r.sampler(requests)
	for _, fault := range []testkit.Fault{testkit.Reset, testkit.ServerError, testkit.RateLimit, testkit.Stall, testkit.LostReply} {
		for _, n := range sample() {
			trial(fmt.Sprint(fault, " at ", n), false, testkit.Nth(n, fault), 0)
		}
	}
	// Retries absorb a single fault. These they cannot.
	for _, n := range sample() {
		trial(fmt.Sprint("kill at ", n), n%2 == 0, none, n)
		trial(fmt.Sprint("outage from ", n), n%2 == 1, func(request testkit.Request) testkit.Fault {
			if request.N >= n {
				return testkit.LostReply
			}
			return testkit.Pass
		}, 0)
	}
	for _, tag := range []string{`sha256-\w+\.sig`, `v1\.1\.0`, "latest"} {
		trial("never "+tag, false, testkit.Matching("^PUT .*/manifests/"+tag+"$", -1, testkit.ServerError), 0)
	}
}

func TestKillsInALayoutLeaveNoBadTag(t *testing.T) {
	t.Parallel()
	r := newFaultRig(t)
	countFiles := func(dir string) int {
		blobs, _ := os.ReadDir(filepath.Join(dir, "app/blobs/sha256"))
		return len(blobs)
	}
	// A moment is the number of blobs written, and a little more, so that it does not depend on the machine's speed.
	moments, unfinished := r.sampler(countFiles(r.oldDir))(), 0
	for _, blobs := range moments {
		dir := t.TempDir()
		r.start("oci:" + dir)
		before, cmd := countFiles(dir), r.Command("everyarch", r.args("oci:"+dir)...)
		testkit.Check(t, cmd.Start())
		var ended atomic.Bool
		pause := time.Duration(r.random.Int64N(int64(3 * time.Millisecond)))
		go func() {
			for !ended.Load() && countFiles(dir) < before+blobs {
				time.Sleep(200 * time.Microsecond)
			}
			time.Sleep(pause)
			_ = cmd.Process.Kill()
		}()
		_ = cmd.Wait()
		ended.Store(true)
		if !r.recovers(fmt.Sprint("kill after blob ", blobs), "oci:"+dir, cmd.ProcessState.ExitCode()) {
			unfinished++
		}
	}
	t.Logf("%d trials; %d were left unfinished", len(moments), unfinished)
}

func TestAFullDiskLeavesNoBadTag(t *testing.T) {
	t.Parallel()
	r := newFaultRig(t)
	// The disk is a tmpfs in a mount namespace of the trial's own, with the old release and some free pages.
	const script = `set -e
mount -t tmpfs -o size=8m tmpfs "$DISK"
cp -R "$STATE/." "$DISK"
head -c "$((PAGES * 4096))" /dev/zero >"$DISK/free"
cat /dev/zero >"$DISK/full" 2>/dev/null || rm "$DISK/free"
everyarch "$@" >/dev/null || status=$?
rm -r "$STATE/app" && cp -R "$DISK/app" "$STATE"
exit "${status:-0}"`
	room, unfinished := append(r.sampler(70)(), 0), 0
	for _, pages := range room {
		state, disk := t.TempDir(), t.TempDir()
		r.start("oci:" + state)
		outcome := r.With("DISK="+disk, "STATE="+state, "PAGES="+strconv.Itoa(pages)).
			Run("unshare", append([]string{"--map-root-user", "--mount", "sh", "-c", script, "sh"}, r.args("oci:"+disk)...)...)
		if outcome.Status != 0 {
			testkit.Contains(t, outcome.Stderr, "no space left on device")
		}
		if !r.recovers(fmt.Sprint(pages, " free pages"), "oci:"+state, outcome.Status) {
			unfinished++
		}
	}
	if t.Logf("%d trials; %d were left unfinished", len(room), unfinished); unfinished == 0 {
		t.Error("the disk was never full")
	}
}

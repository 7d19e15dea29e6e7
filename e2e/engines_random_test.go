//go:build e2e

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/internal/testkit"
)

var enginesSeeds = flag.Int("dockerfiles", 15, "how many random Dockerfiles to build with both engines")

// enginesRandom writes a Dockerfile whose steps often meet at the same few paths.
func enginesRandom(random *rand.Rand, base string) string {
	pick := func(choices string) string {
		list := strings.Split(choices, "|")
		return list[random.IntN(len(list))]
	}
	dest := func() string {
		return pick("/|/|.|x|x/|/x/y/|/x/y|../z/.|/bin/|/lib|/lib/x/|/shared/x/|/home/app|/tmp/x|/var/run/|/dangling-dir/|/x/sub/|/x/setgid/n/")
	}
	flags := func() string {
		return pick("|||--chown=4:5 |--chown=app |--link |--link --chown=6 ") + pick("||||--chmod=750 |--chmod=2711 |--chmod=a+X,g+w ") +
			pick("|||||--exclude=*.md |--exclude=*/file |--exclude=* --exclude=!*/*.txt ")
	}
	sources := func() string {
		return pick("a.txt|*.txt|dir|dir/|dir/*|dir/*/*|modes|modes/*|hard|hard/*|links|links/dir|links/file|private|overlay|ignored|ignored/*|dir/./sub|special")
	}
	var text strings.Builder
	for stage := range 2 {
		fmt.Fprintf(&text, "FROM %s\n", base)
		for range 1 + random.IntN(3) {
			switch kind := random.IntN(10); {
			case kind == 0:
				fmt.Fprintf(&text, "USER %s\nWORKDIR %s\n", pick("app|0|7:staff"), dest())
			case kind == 1:
				fmt.Fprintf(&text, "ADD %sarchives/%s %s\n", flags(), pick("plain.tar|gzip.tgz|root.tar|*z"), dest())
			case kind < 5 && stage == 1:
				fmt.Fprintf(&text, "COPY --from=0 %s%s%s %s\n", flags(), pick("||--parents "), pick("/x*|/bin|/usr/bin/*|/home|/shared|/etc/p*|/usr/lib/|/tmp"), dest())
			default:
				fmt.Fprintf(&text, "COPY %s%s%s %s%s\n", flags(), pick("|||--parents "), sources(), pick("||b.txt |dir/sub "), dest())
			}
		}
	}
	return text.String()
}

func TestEmbeddedEngineMatchesBuildKitAtRandom(t *testing.T) {
	t.Parallel()
	bench, registry := newEnginesBench(t)
	for seed := range uint64(*enginesSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			text, file := enginesRandom(rand.New(rand.NewPCG(seed, 1)), registry.Host+"/base"), filepath.Join(t.TempDir(), "Dockerfile")
			testkit.Check(t, os.WriteFile(file, []byte(text), 0o644))
			got, err := bench.embedded(t, file, "")
			if _, handedOver := errors.AsType[*dockerfile.HandOver](err); handedOver {
				t.Log("handed over:", err)
				return
			}
			want, wantErr := bench.buildKit(t, file, "")
			if (err == nil) != (wantErr == nil) {
				t.Fatalf("\n%sembedded: %v\nBuildKit: %v", text, err, wantErr)
			} else if err != nil {
				t.Log("both refuse:", err)
			} else if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("\n%s(-BuildKit +embedded):\n%s", text, diff)
			}
		})
	}
}

package asset

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

var four = []string{"linux/amd64", "linux/arm64", "linux/ppc64le", "linux/s390x"}

const s390x = "app_1.0_linux_s390x.tar.gz"

// verified returns the findings, as "SEVERITY RULE PLATFORM: MESSAGE" lines.
func verified(t *testing.T, assets testkit.Assets, policy Policy) []string {
	t.Helper()
	shell := testkit.NewShell(t)
	for name, content := range assets {
		shell.Write(name, string(content))
	}
	report, err := Verify(t.Context(), shell.Dir, policy)
	testkit.Check(t, err)
	if report.Conclude(finding.Judgement{}); report.Incomplete() {
		t.Fatalf("%+v", report.Images)
	}
	var lines []string
	for _, f := range report.Findings {
		lines = append(lines, fmt.Sprintf("%s %s %s: %s", f.Severity, f.Rule, f.Platform, f.Message))
	}
	return lines
}

func TestEachFaultOfAReleaseIsOneFinding(t *testing.T) {
	t.Parallel()
	member := func(name, target string) testkit.Member {
		return testkit.Member{Name: name, Content: testkit.ProgramFor(target)}
	}
	good, page := member("app", "linux/s390x"), []byte("<!DOCTYPE html><title>404</title>")
	holding := func(name string, members ...testkit.Member) func(testkit.Assets) {
		return func(a testkit.Assets) {
			a[name] = testkit.Pack(t, name, members...)
			a.WithSums("checksums.txt")
		}
	}
	being := func(content []byte) func(testkit.Assets) {
		return func(a testkit.Assets) {
			a[s390x] = content
			a.WithSums("checksums.txt")
		}
	}
	for want, change := range map[string]func(testkit.Assets){
		"error wrong-arch linux/s390x: app in " + s390x + " has the wrong architecture for linux/s390x: it is a program for linux/amd64": holding(s390x, member("app", "linux/amd64")),
		"error wrong-arch linux/s390x: helper in":                                      holding(s390x, good, member("helper", "linux/amd64")),
		"warning wrong-arch linux/s390x: x.so in":                                      holding(s390x, good, testkit.Member{Name: "x.so", Content: testkit.Library("amd64", "x.so", "libc.so.6")}),
		"error wrong-arch darwin/arm64: app in app_1.0_darwin_all.zip":                 holding("app_1.0_darwin_all.zip", member("app", "darwin/amd64")),
		"error wrong-arch darwin/arm64: app in app_1.0_darwin_arm64.zip":               holding("app_1.0_darwin_arm64.zip", member("app", "linux/arm64")),
		"error wrong-arch darwin/amd64: app in app_1.0_macos.zip":                      holding("app_1.0_macos.zip", member("app", "linux/amd64")),
		"error wrong-arch windows/arm64: app.exe in":                                   holding("app_1.0_windows_arm64.zip", member("app.exe", "windows/amd64")),
		"warning wrong-arch windows/amd64: old.exe in":                                 holding("app_1.0_windows_amd64.zip", member("app.exe", "windows/amd64"), member("old.exe", "windows/386")),
		"error not-a-program linux/s390x: " + s390x + " holds no program: app is an e": holding(s390x, testkit.Member{Name: "app"}),
		"error not-a-program linux/s390x: helper in " + s390x + " is an error page":    holding(s390x, good, testkit.Member{Name: "helper", Content: page}),
		"error not-a-program linux/s390x: " + s390x + " is an error page":              being(page),
		"error not-a-program linux/s390x: " + s390x + ": the archive is damaged":       being(testkit.Pack(t, s390x, good)[:60]),
		"warning not-executable linux/s390x":                                           holding(s390x, testkit.Member{Name: "app", Content: good.Content, Mode: 0o644}),
		"note not-checked linux/amd64: the programs in app_1.0_amd64.deb":              holding("app_1.0_amd64.deb", good),
		"error checksum linux/s390x: " + s390x + " has the wrong checksum":             func(a testkit.Assets) { a[s390x] = testkit.Pack(t, s390x, good) },
		"error checksum linux/386: no checksums file lists":                            func(a testkit.Assets) { a["app_1.0_linux_386"] = testkit.Static("386") },
		"error checksum : checksums.txt cannot be used":                                func(a testkit.Assets) { a["checksums.txt"] = page },
		"warning checksum : checksums.md5 cannot be used":                              func(a testkit.Assets) { a["checksums.md5"] = []byte(strings.Repeat("0", 32) + "  " + s390x) },
		"warning checksum : there is no checksums file":                                func(a testkit.Assets) { delete(a, "checksums.txt") },
		"error platform-missing linux/s390x: " + s390x + " is listed":                  func(a testkit.Assets) { delete(a, s390x) },
		"error platform-missing linux/s390x: app_1.0 has no asset for linux/s390x; it has linux/amd64, linux/arm64, linux/ppc64le": func(a testkit.Assets) {
			delete(a, s390x)
			// What goreleaser packed is not a released file.
			a.WithSums("checksums.txt")["app_linux_s390x/app"] = good.Content
		},
		"warning platform-missing linux/s390x: other has no asset": func(a testkit.Assets) {
			maps.Copy(a, testkit.AssetsFor(t, "other", "other_OS_ARCH.zip", four[:3]...))
			a.WithSums("checksums.txt")
		},
	} {
		assets := testkit.AssetsFor(t, "app", "app_1.0_OS_ARCH.tar.gz", four...).WithSums("checksums.txt")
		change(assets)
		if got := verified(t, assets, Policy{Required: platform.Default()}); len(got) != 1 || !strings.HasPrefix(got[0], want) {
			t.Errorf("got %q\nwant %q", got, want)
		}
	}
}

func TestGoodReleasesPassInEveryLayout(t *testing.T) {
	t.Parallel()
	everything := append([]string{"darwin/all", "windows/arm64"}, four...)
	for _, pattern := range []string{"app-OS-ARCH", "app.OS.ARCH.gz", "app-v1-ARCH-OS.tar.xz", "job-ARCH/app_OS_ARCH.zip", "bin/OS/ARCH/app", "OS-ARCH/app.tgz"} {
		targets := everything
		if strings.Contains(pattern, "ARCH-OS") {
			targets = four
		}
		oneList, beside := testkit.AssetsFor(t, "app", pattern, targets...), testkit.AssetsFor(t, "app", pattern, targets...)
		for i, name := range slices.Sorted(maps.Keys(beside)) {
			oneList["SHA512SUMS"] = fmt.Appendf(oneList["SHA512SUMS"], "%x  ./%s\n", sha512.Sum512(beside[name]), name)
			beside[name+[]string{".sha256", ".sha256sum"}[i%2]] = fmt.Appendf(nil, "%x\n", sha256.Sum256(beside[name]))
			beside[name+".sig"], beside[name+".sbom.json"] = []byte("signature"), []byte("{}")
		}
		oneList["SHA512SUMS.sig"], oneList["README.md"] = []byte("signature"), []byte("# app")
		for _, assets := range []testkit.Assets{oneList, beside} {
			if got := verified(t, assets, Policy{Required: platform.Default()}); got != nil {
				t.Errorf("%s: %q", pattern, got)
			}
		}
	}
}

func TestNamedPlatformsAreCheckedAlone(t *testing.T) {
	t.Parallel()
	assets := testkit.AssetsFor(t, "app", "app_1.0_OS_ARCH.tar.gz", four...).WithSums("checksums.txt")
	assets[s390x] = []byte("broken")
	policy := Policy{Required: []platform.Platform{platform.Linux("arm64")}, Alone: true}
	if got := verified(t, assets, policy); got != nil {
		t.Errorf("alone: %q", got)
	}
	policy.Alone = false
	if got := verified(t, assets, policy); got == nil {
		t.Error("a broken asset passed because it is not required")
	}
	if got := verified(t, nil, policy); len(got) != 1 || !strings.HasPrefix(got[0], "error platform-missing") {
		t.Errorf("an empty directory: %q", got)
	}
}

package program_test

import (
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/program"
	"github.com/everyarch/everyarch/internal/testkit"
)

const (
	fatal    = "error not-found gone"
	doubtful = "warning not-found gone"
	stops    = "note not-followed /app"
)

// scripts maps a script to what is said about it. It gets the arguments "gone --flag"; the command ok exists.
var scripts = map[string]string{
	// What ends the container.
	`exec "$@"`:                       fatal,
	"gone":                            fatal,
	"gone; ok":                        doubtful,
	"set -e; gone; ok":                fatal,
	"set -o errexit; set +e; gone; :": doubtful,
	"set -e; gone || true; ok":        "",
	"set -e; gone && ok; ok":          "",
	"set -e; x=$(gone); ok":           fatal,
	"set -e; export x=$(gone); ok":    doubtful,
	"set -e; gone | ok; ok":           doubtful,
	"set -eo pipefail; gone | ok; ok": fatal,
	"set -e; gone & ok":               doubtful,
	"gone &\nwait $!":                 fatal,
	"gone || exit 1; ok":              fatal,
	"gone; exit $?":                   fatal,
	"gone; exit 0":                    doubtful,
	"ok && exec gone":                 fatal,
	"exec ok; gone":                   "",
	"exec ok\n)) payload":             "",
	"(exit 0); gone":                  fatal,
	"if ! command -v gone; then echo no; exit 1; fi; ok": fatal,

	// What may not run.
	"if ok; then gone; fi; ok":                       "",
	"ok && gone; ok":                                 "",
	"if ok; then exec ok; fi; gone":                  doubtful,
	"ok || exit 1; gone":                             fatal,
	`if [ -n "$DEBUG" ]; then exec gone; fi; ok`:     "",
	`if [ -n "$DEBUG" ]; then exec ok; fi; gone`:     fatal,
	`if [ -z "$SKIP" ]; then exec gone; fi; ok`:      fatal,
	`[ -n "$PASSWORD" ] || exit 1; gone`:             fatal,
	"if [ -x /bin/ok ]; then exec ok; fi; exec gone": "",
	"if [ -x /bin/ok ]; then exec gone; fi":          fatal,
	"command -v gone >/dev/null || exit 0; gone":     "",
	"while ok; do gone; done; ok":                    "",
	"for f in /etc/*.sh; do gone; done; ok":          "",
	"f() { gone; }; ok":                              "",
	"f() { ok && return; gone; }; set -e; f; ok":     doubtful,
	"f() { ok && return; :; }; f; gone":              fatal,
	"if ok; then /opt/foreign; fi; ok":               "warning wrong-arch /opt/foreign",

	"ok && exec gone; exit 1":                                           fatal,
	"if ok; then exec gone; else exec gone -x; fi":                      fatal,
	`if [ -z "$DEBUG" ]; then exec gone; else exec gdb; fi`:             fatal,
	`[ -n "$KEY" ] || exit 1; if [ -z "$KEY" ]; then exec gone; fi; ok`: "",
	"if ok; then f() { ok; }; else f() { gone; }; fi; f":                "",
	"case $RANDOM in " + strings.Repeat("a) ;& ", 60) + "esac; ok":      stops,

	"ok && gone; exit $?":                                  fatal,
	"set -e; ok && gone; ok":                               "",
	`for f in /d/*; do "$f"; done; exec gone`:              fatal,
	`[ -h "$0" ] && exec ok; [ -L /bin ] && exec gone; ok`: fatal,

	"gone; status=$?; ok; exit $status": fatal,
	"gone; exit $RANDOM":                doubtful,

	// What is known.
	"eval exec gone $(ok)":                                         fatal,
	`export "${!1}=a"; gone`:                                       fatal,
	"set -f; exec /op*":                                            "error not-found /op*",
	"cd /bin/..; exec opt/native":                                  "",
	"cd /bin; cd ..; exec $(pwd)/opt/native":                       "",
	"cd -P /bin; cd ..; exec bin/gone":                             "error not-found bin/gone",
	`set -e; \export A=gone; \declare B; $A`:                       fatal,
	`case "$1" in -*|serve) exec ok;; g*) shift; exec "$@";; esac`: "error not-found --flag",
	`if [ "${1#g}" != "$1" ]; then set -- ok "$@"; fi; exec "$@"`:  "",
	`[[ $1 == g* && $# -eq 2 ]] && exec gone; ok`:                  fatal,
	`if [ "$(id -u)" = 0 ]; then exec gosu svc "$0" "$@"; fi; $1`:  fatal,
	`exec "${APP:-gone}"`:                                          fatal,
	`c=(gone -x); exec "${c[@]}"`:                                  fatal,
	"set -e; for c in ok gone; do $c; done":                        fatal,
	"main() { local c=$1; exec $c; }; main gone":                   fatal,
	"cd /opt; exec ./native":                                       "",
	"cd /opt; exec ./ok":                                           "error not-found ./ok",
	"set -e; cd /gone; ok":                                         "error not-found /gone",
	"set -e; mkdir -p /a/b; cd /a/b; ok":                           "",
	`exec "$(dirname "$0")/opt/native"`:                            "",
	"PATH=/opt:$PATH; native":                                      "",
	"PATH=/opt; ok":                                                "error not-found ok",
	"PATH=/opt native; ok":                                         "",
	". /opt/env.sh; prepare; native":                               "",
	"eval exec gone":                                               fatal,
	"sh -c 'exec \"$1\"' sh gone":                                  fatal,
	"sh -c 'source /opt/env.sh && native'":                         "error not-found source",
	"cp /opt/foreign /tmp/x; exec /tmp/x":                          "error wrong-arch /tmp/x",
	"cp /opt/native /usr/bin; native":                              "",
	"cp /opt/native /usr/bin; gone":                                fatal,
	"chmod +x /opt/env.sh; /opt/env.sh":                            "",
	"ok\r\nexec ok\r":                                              "error script-crlf /app",
	"if ok; then\r\n ok\r\nfi\r":                                   "error script-crlf /app",
	"# a comment\r\nexec ok":                                       "",

	"chmod +x /opt/unready; exec /opt/unready":   "error wrong-arch /opt/unready",
	"f() { :; }; export -f f; bash -c f":         "",
	"gone() { :; }; unset -f gone; gone":         fatal,
	"c=gone; f() { local c; exec ${c:-ok}; }; f": "",
	"PATH=/opt; command -p ok":                   "",
	"sh -ec '[[ a ]]; ok'":                       "error not-found [[",
	"sh -c '[ a == a ] && exec gone; ok'":        "",
	"exec tini -sp TERM gone":                    fatal,
	"exec gosu svc gosu svc ok":                  "error not-executable /usr/bin/gosu",

	"sh -c 'set -o pipefail; ok'":                      "error not-a-program /usr/bin/dash",
	"sh -c 'a=(1); ok'":                                "error not-a-program /usr/bin/dash",
	"sh -c 'set -o pipefail 2>&- || :; ok'":            "error not-a-program /usr/bin/dash",
	"sh -c '(set -o pipefail) && set -o pipefail; ok'": "",
	"env -i /bin/sh -c local-only":                     "",
	"env -i local-only":                                "error not-found local-only",
	"exec tini ok -x":                                  "warning not-executable /usr/bin/tini",

	// What is not.
	"export $(ok); gone":               stops,
	"ok >$RANDOM; set -e; . /etc/made": "warning not-found /etc/made; " + stops,
	"set -e; for a in 1; do for b in 1; do break 2; done; gone; done; ok": doubtful,
	"shopt -s nocasematch; case A in a) exec ok;; esac; gone":             doubtful,
	`exec "$(ok)"`:                          stops,
	`exec "$APP"`:                           stops,
	`exec $APP_HOME/bin/run`:                "warning not-found /bin/run",
	`eval "$(ok)"; gone`:                    stops,
	`ok && PATH=/opt; native`:               stops,
	"ok >/tmp/x; chmod +x /tmp/x; /tmp/x":   "note not-followed /tmp/x",
	"tar xf /a.tar; gone":                   doubtful,
	"ok --out=/opt/new; /opt/new/x":         "warning not-found /opt/new/x",
	"f() { f; }; f; ok":                     "",
	"exec $0":                               stops,
	"x=a; while :; do x=$x$x; done":         "",
	`eval "$(ok)"; exec /opt/foreign`:       "error wrong-arch /opt/foreign; " + stops,
	"f() { IFS=, local x; }; set -e; f; ok": "",
	"if then":                               stops,
}

var scriptFiles = testkit.Layer{
	testkit.File("/opt/unready", foreign).WithMode(0o644), testkit.File("/usr/local/bin/local-only", native), testkit.File("/opt/native", native), testkit.File("/opt/foreign", foreign),
	testkit.File("/opt/env.sh", "export PATH=\"/opt:$PATH\"\nprepare() { ok; }\n").WithMode(0o644),
}

func TestScripts(t *testing.T) {
	starts := map[string]start{}
	for text, want := range scripts {
		starts[text] = start{files: scriptFiles, above: app("#!/bin/bash\n" + text + "\n"), process: run("/app", "gone", "--flag"), want: want}
	}
	// As the official database images have it.
	starts["sourced or run"] = start{process: run("/app", "gone"), want: fatal, files: app(`#!/usr/bin/env bash
set -Eeo pipefail
_is_sourced() { [ "${#FUNCNAME[@]}" -ge 2 ] && [ "${FUNCNAME[1]}" = source ]; }
_main() { if [ "${1:0:1}" = - ]; then set -- ok "$@"; fi; exec "$@"; }
if ! _is_sourced; then _main "$@"; fi
`)}
	starts["a long script is read again"] = start{files: app("#!/bin/sh\n" + strings.Repeat("# padding\n", 5000) + "gone\n"), want: fatal}
	starts["a Pod's variables"] = start{
		files: app("#!/bin/sh\nif [ -n \"$MODE\" ]; then exec ok; fi\ngone\n"), process: program.Process{OpenEnv: true}, want: doubtful,
	}
	starts["login shell"] = start{process: run("bash", "-lc", "gone"), want: "note not-followed "}
	starts["script is absent"] = start{process: run("sh", "-e", "/gone.sh"), want: "error not-found /gone.sh"}
	starts["static busybox needs no links"] = start{files: testkit.Layer{testkit.File("/busybox", native)}, process: run("/busybox", "sh", "-c", "sleep 1")}
	judge(t, starts)
}

// FuzzScript wants any script to be followed without a panic, and within the bound on steps.
func FuzzScript(f *testing.F) {
	for text := range scripts {
		f.Add(text)
	}
	fs := load(f, system("arm64"), scriptFiles)
	f.Fuzz(func(t *testing.T, text string) {
		findings, err := program.Check(t.Context(), fs, platform.Linux("arm64"), run("bash", "-c", text, "name", "ok", "-x"))
		testkit.Check(t, err)
		for _, found := range findings {
			if found.Message == "" || found.Rule == "" {
				t.Errorf("an empty finding: %+v", found)
			}
		}
	})
}

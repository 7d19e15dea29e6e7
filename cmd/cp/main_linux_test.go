package main

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/internal/testkit"
)

func TestCalls(t *testing.T) {
	before := testkit.Tree{"f": "1", "g": "2", "-v": "3", "link": "-> f", "d/f": "4", "d/up": "-> ..", "into": "-> d", "broken": "-> absent"}
	for _, test := range []struct {
		args            string
		changed         testkit.Tree
		stdout, message string
	}{
		{args: "-Rv f new", changed: testkit.Tree{"new": "1"}, stdout: "'f' -> 'new'\n"},
		{args: "f g", changed: testkit.Tree{"g": "1"}},
		{args: "link new", changed: testkit.Tree{"new": "1"}},
		{args: "-R link new", changed: testkit.Tree{"new": "-> f"}},
		{args: "-aL link new", changed: testkit.Tree{"new": "1"}},
		{args: "-Pv link g", changed: testkit.Tree{"g": "-> f"}, stdout: "removed 'g'\n'link' -> 'g'\n"},
		{args: "g link", changed: testkit.Tree{"f": "2"}},
		{args: "-nf f g"},
		{args: "f g into", changed: testkit.Tree{"d/f": "1", "d/g": "2"}},
		{args: "-vtd g", changed: testkit.Tree{"d/g": "2"}, stdout: "'g' -> 'd/g'\n"},
		{args: "g --target d", changed: testkit.Tree{"d/g": "2"}},
		{args: "g g d", changed: testkit.Tree{"d/g": "2"}},
		{args: "-- -v new", changed: testkit.Tree{"new": "3"}},
		{args: "--rec --preserve=all d new", changed: testkit.Tree{"new/f": "4", "new/up": "-> .."}},
		{args: "absent g d", changed: testkit.Tree{"d/g": "2"}, message: "cannot stat 'absent': no such file"},
		{args: "--help", stdout: usage},

		{args: "f f", message: "'f' and 'f' are the same file"},
		{args: "-f f ./f", message: "same file"},
		{args: "f link", message: "same file"},
		{args: "link f", message: "same file"},
		{args: "-af link f", message: "same file"},
		{args: "-a link link", message: "same file"},
		{args: "f d/up", message: "same file"},
		{args: "-R d d", message: "into itself"},
		{args: "-R d into/sub", message: "into itself"},
		{args: "-RT d d", message: "into itself"},
		{args: "-R . d", message: "into itself"},
		{args: "f broken", message: "dangling symlink"},
		{args: "d new", message: "-r not specified"},
		{args: "-R d f", message: "cannot overwrite non-directory"},
		{args: "-T f d", message: "cannot overwrite directory"},

		{args: "-Rz f new", message: "invalid option -- 'z'"},
		{args: "--reflink f new", message: "unrecognized option '--reflink'"},
		{args: "--no f new", message: "unrecognized option '--no'"},
		{args: "--force=yes f new", message: "takes no value"},
		{args: "--preserve=colour f new", message: "invalid argument 'colour'"},
		{args: "", message: "missing file operand"},
		{args: "f", message: "missing destination"},
		{args: "f -t", message: "needs a directory"},
		{args: "-t d -t d f", message: "multiple target"},
		{args: "-T -t d f", message: "cannot combine"},
		{args: "-T f g d", message: "extra operand 'd'"},
		{args: "f link g", message: "'g' is not a directory"},
		{args: "-t absent f", message: "target 'absent'"},
	} {
		t.Run(test.args, func(t *testing.T) {
			t.Chdir(t.TempDir())
			before.Write(t, ".")
			var stdout, stderr strings.Builder
			status := run(strings.Fields(test.args), &stdout, &stderr)
			if want := min(len(test.message), 1); status != want || stdout.String() != test.stdout {
				t.Errorf("exit %d, want %d; output %q, want %q; %s", status, want, &stdout, test.stdout, &stderr)
			}
			testkit.Contains(t, stderr.String(), test.message)
			after := maps.Clone(before)
			maps.Copy(after, test.changed)
			after.Match(t, ".")
		})
	}
}

func TestSourcesWithOneNameDoNotOverwriteEachOther(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Tree{"a/f": "1", "b/f": "2", "a/d/x": "3", "b/d/y": "4", "out/": ""}.Write(t, ".")
	var output strings.Builder
	if status := run([]string{"-R", "a/f", "b/f", "a/d", "b/d", "out"}, &output, &output); status != 1 {
		t.Errorf("exit %d", status)
	}
	testkit.Contains(t, output.String(), "will not overwrite just-created 'out/f' with 'b/f'")
	testkit.Tree{"f": "1", "d/x": "3", "d/y": "4"}.Match(t, "out")
}

func TestHardLinkToItselfLosesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Tree{"f": "1"}.Write(t, ".")
	testkit.Check(t, os.Link("f", "g"))
	if status := run([]string{"-af", "f", "g"}, t.Output(), t.Output()); status != 1 {
		t.Errorf("exit %d", status)
	}
	testkit.Tree{"f": "1", "g": "1"}.Match(t, ".")
}

func FuzzParse(f *testing.F) {
	f.Add("-Rv --preserve=mode -tdir --target-directory x -- -a")
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		if call, err := parse(args); err == nil && len(call.operands) > len(args) {
			t.Errorf("operands %q", call.operands)
		}
	})
}

// Package shell follows a shell script without running it, to learn which commands it starts.
//
// It evaluates what the image decides, such as variables, arguments and file tests, and carries
// everything else as Unknown. A failure ends the container only if it reaches the script's exit
// status on a path that is sure to be taken.
package shell

import (
	"maps"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
)

// Unknown stands in a value for text that is decided at run time. No real value can hold a NUL.
const Unknown = "\x00"

// Known reports whether all of a value is known.
func Known(value string) bool { return !strings.Contains(value, Unknown) }

// Status is what is known about a command's exit status.
type Status uint8

// The statuses. A program that starts well has an Open one.
const (
	Open Status = iota
	Succeeds
	Fails
)

// Result is how a command ends.
type Result struct {
	Status Status
	// Assumed is set if the status rests on a variable or file that whoever runs the image may supply.
	Assumed bool
	// Faults are why it Fails.
	Faults []*finding.Finding
}

// Env holds exported variables. It is never changed once it is in a Command.
type Env struct {
	Values map[string]string
	// Open means that variables not listed may be set.
	Open bool
}

// With returns the variables with one more.
func (e Env) With(name, value string) Env {
	values := map[string]string{}
	maps.Copy(values, e.Values)
	values[name] = value
	return Env{values, e.Open}
}

// Command is something that a script asks of its Host. Any text in it may be Unknown.
type Command struct {
	Args []string
	Env  Env
	Dir  string
	// Script and Line say where it stands. Script is empty for the text of sh -c.
	Script string
	Line   int
	// Maybe is set if nothing says that the script gets here; Tested, if it looks at the status itself.
	Maybe, Tested bool
}

// Host is the container that a script runs in.
type Host interface {
	// Start runs a program.
	Start(Command) Result
	// Output returns what the program prints.
	Output(Command) string
	// Locate finds the program as command -v does.
	Locate(Command) (string, Result)
	// Read finds the file that the . builtin names. Its text is Unknown if it cannot be followed.
	Read(Command) (path, text string, result Result)
	// Chdir resolves a new working directory.
	Chdir(Command) (string, Result)
	// Test answers a test's operator, in Args[0], about the file in Args[1].
	Test(Command) Result
	// Write notes that a redirection writes the file.
	Write(Command)
	// CarriageReturn reports that the line fails because of its Windows line ending.
	CarriageReturn(Command) Result
	// Stop reports that the script cannot be followed here.
	Stop(at Command, reason string)
	// Spend counts one step, and returns false once too many were taken.
	Spend() bool
}

// Dialect is the shell that runs a script.
type Dialect uint8

// The dialects. Any other shell is taken to have what bash has.
const (
	Other Dialect = iota
	Bash
	Dash
)

// Script is a shell's input. Args starts with $0, and Command.Script names the text's file.
type Script struct {
	Command
	Text    string
	Dialect Dialect
	// Bashism is needed for Dash. It reports a feature that dash lacks, unless its program holds the word in Args.
	Bashism func(at Command, feature string) Result
	// Options are the letters of the shell's own options, such as "eu".
	Options string
	UID     string
}

// exportedFunction starts the name of the variable in which bash passes a function on.
const exportedFunction = "BASH_FUNC_"

// Run follows a script to its end.
func Run(host Host, script Script) Result {
	r := &runner{
		host: host, bashism: script.Bashism, dialect: script.Dialect, uid: script.UID, openEnv: script.Env.Open,
		name: script.Args[0], params: script.Args[1:], dir: script.Dir, pwd: script.Dir, blank: map[string]bool{}, script: script.Script,
		variables: map[string]variable{}, functions: map[string]function{},
		errexit: strings.Contains(script.Options, "e"), noGlob: strings.Contains(script.Options, "f"),
		maybe: script.Maybe, handled: script.Tested,
		last: Result{Status: Succeeds},
	}
	for name, value := range script.Env.Values {
		r.variables[name] = variable{value: value, exported: true}
		if name, found := strings.CutPrefix(name, exportedFunction); found {
			r.functions[name] = function{}
		}
	}
	delete(r.variables, "IFS")
	result := r.finish(r.text(script.Text, true))
	if result.Status == Fails && !result.Assumed && len(result.Faults) == 0 {
		result.Faults = r.doomed
	}
	return result
}

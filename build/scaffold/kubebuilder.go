package scaffold

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"mvdan.cc/sh/v3/shell"

	"github.com/everyarch/everyarch/build"
	"github.com/everyarch/everyarch/build/gobuild"
	"github.com/everyarch/everyarch/internal/textfile"
)

const manager = "manager"

var (
	managerBuild = regexp.MustCompile(`\bgo build\b.* -o[ =]\S*\bmanager\b`)
	fromFlag     = regexp.MustCompile(`^--from=`)
)

// fromKubebuilder replaces the stage that compiles the manager, which needs an emulator, with go:.
// The last stage, with its base, path and user, goes into a Dockerfile of its own.
func (d *draft) fromKubebuilder() error {
	if slices.Contains(d.usedDockerfiles, "Dockerfile") {
		return nil
	}
	stages, lines, err := d.parse("Dockerfile")
	if err != nil || len(stages) != 2 {
		return nil
	}
	program, found := d.managerProgram(stages[0])
	if !found {
		return nil
	}
	text, ok := lastStage(stages, lines)
	if !ok {
		d.note("Dockerfile is kept as it is, since it takes more than the manager from its first stage")
		return nil
	}
	var project struct {
		Name string `yaml:"projectName"`
	}
	if _, err := readYAML(d, &project, "PROJECT"); err != nil {
		return err
	}
	t := d.translatorOf("Makefile")
	image := build.Image{
		Name: cmp.Or(project.Name, d.name), Dockerfile: d.freeName("Dockerfile.everyarch"), Go: []gobuild.Program{program},
		Platforms: t.platforms(strings.FieldsFunc(d.makeVariable("PLATFORMS"), func(r rune) bool { return r == ',' })),
	}
	if repository, _ := splitReference(cmp.Or(d.makeVariable("IMAGE_TAG_BASE"), d.makeVariable("IMG"))); strings.Contains(repository, "/") {
		image.Name = cmp.Or(t.repositories([]string{repository}), image.Name)
	}
	if len(contextSources(stages[1:])) > 0 {
		image.Context = "."
	}
	if d.add(image) {
		d.Files, d.usedDockerfiles = append(d.Files, File{image.Dockerfile, []byte(text)}), append(d.usedDockerfiles, "Dockerfile")
		d.noteRuns(stages[1], image.Dockerfile)
		d.note("%s is the last stage of Dockerfile, whose first stage everyarch replaces; carry later changes over by hand", image.Dockerfile)
	}
	return nil
}

func (d *draft) noteRuns(stage instructions.Stage, file string) {
	for _, command := range stage.Commands {
		if _, isRun := command.(*instructions.RunCommand); isRun {
			d.note("%s keeps a RUN, so it needs buildx, and an emulator for other CPUs", file)
		}
	}
}

// makeVariable returns a variable that the Makefile sets to plain text, or nothing.
func (d *draft) makeVariable(name string) string {
	text, _ := textfile.Read(d.path("Makefile"))
	if match := regexp.MustCompile(`(?m)^` + name + `\s*[?:]?=[ \t]*([^\s$#]+)\s*(#.*)?$`).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

// managerProgram reads the stage's go build command.
func (d *draft) managerProgram(stage instructions.Stage) (program gobuild.Program, found bool) {
	var others, env []string
	for _, command := range stage.Commands {
		if setting, isEnv := command.(*instructions.EnvCommand); isEnv {
			for _, pair := range setting.Env {
				if shapesGo(pair.String()) {
					env = append(env, pair.String())
				}
			}
		}
		run, isRun := command.(*instructions.RunCommand)
		if !isRun {
			continue
		}
		if line := strings.Join(run.CmdLine, " "); managerBuild.MatchString(line) && !strings.ContainsAny(line, "&;|") {
			program, found = d.readGoBuild(strings.Join(append(env, line), " "))
		} else if strings.TrimSpace(line) != "go mod download" {
			others = append(others, line)
		}
	}
	for _, line := range others {
		if found {
			d.note("Dockerfile: RUN %s is not carried over; run it first if the manager needs it", line)
		}
	}
	return program, found
}

func (d *draft) readGoBuild(line string) (gobuild.Program, bool) {
	// A variable becomes a template, so that what holds one is reported.
	words, err := shell.Fields(line, func(name string) string {
		if name == "IFS" {
			return " "
		}
		return "{{.Env." + name + "}}"
	})
	at := slices.Index(words, "build")
	if err != nil || at < 1 {
		return gobuild.Program{}, false
	}
	options := goOptions{Env: slices.DeleteFunc(slices.Clone(words[:at-1]), func(pair string) bool {
		return strings.HasPrefix(pair, "GOOS=") || strings.HasPrefix(pair, "GOARCH=")
	})}
	main := "."
	for rest := words[at+1:]; len(rest) > 0; rest = rest[1:] {
		switch word := rest[0]; {
		case slices.Contains([]string{"-o", "-tags", "-ldflags", "-gcflags", "-mod"}, word) && len(rest) > 1:
			rest = rest[1:]
			if word != "-o" {
				options.Flags = append(options.Flags, word+"="+rest[0])
			}
		case !strings.HasPrefix(word, "-"):
			main = word
		case !strings.HasPrefix(word, "-o="):
			options.Flags = append(options.Flags, word)
		}
	}
	return gobuild.Program{Package: d.packageOf("", main), Name: manager, Options: d.translatorOf("Dockerfile").options(options)}, true
}

// lastStage returns a Dockerfile of the last stage alone, which takes the manager from the context.
func lastStage(stages []instructions.Stage, lines []string) (text string, ok bool) {
	last := stages[1]
	lines = slices.Clone(lines)
	for _, command := range last.Commands {
		copying, isCopy := command.(*instructions.CopyCommand)
		if !isCopy || copying.From != "0" && (copying.From == "" || !strings.EqualFold(copying.From, stages[0].Name)) {
			continue
		}
		ok = len(copying.SourcePaths) == 1 && path.Base(copying.SourcePaths[0]) == manager
		if !ok {
			return "", false
		}
		flags := slices.DeleteFunc(strings.Fields(copying.String()), func(word string) bool { return !strings.HasPrefix(word, "--") || fromFlag.MatchString(word) })
		where := copying.Location()
		for _, part := range where {
			clear(lines[part.Start.Line-1 : part.End.Line])
		}
		lines[where[0].Start.Line-1] = fmt.Sprintf("ARG TARGETPLATFORM\nCOPY %s", strings.Join(append(flags, "$TARGETPLATFORM/"+manager, copying.DestPath), " "))
	}
	shared := slices.DeleteFunc(slices.Clone(lines[:stages[0].Location[0].Start.Line-1]), func(line string) bool {
		return !strings.HasPrefix(strings.ToUpper(strings.TrimSpace(line)), "ARG ")
	})
	kept := slices.Concat([]string{"# everyarch compiles the manager for each platform; see go: in its config file."}, shared, lines[last.Location[0].Start.Line-1:])
	return strings.TrimSpace(strings.Join(kept, "\n")) + "\n", ok && !strings.EqualFold(last.BaseName, stages[0].Name)
}

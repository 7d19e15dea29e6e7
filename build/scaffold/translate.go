package scaffold

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/everyarch/everyarch/build/gobuild"
	"github.com/everyarch/everyarch/images/platform"
)

const cgoOn, cgoOff = "CGO_ENABLED=1", "CGO_ENABLED=0"

var (
	action = regexp.MustCompile(`\{\{-?\s*(.*?)\s*-?\}\}`)

	// revisionFields are what goreleaser's and ko's templates have that ours do too.
	revisionFields = map[string]string{
		".Version": "{{.BareVersion}}", ".Tag": "{{.Version}}", ".Summary": "{{.Version}}", ".Git.Tag": "{{.Version}}", ".Git.Summary": "{{.Version}}",
		".Commit": "{{.Commit}}", ".FullCommit": "{{.Commit}}", ".Git.FullCommit": "{{.Commit}}",
		".ShortCommit": "{{.ShortCommit}}", ".Git.ShortCommit": "{{.ShortCommit}}",
		".Date": "{{.Date}}", ".CommitDate": "{{.Date}}", ".Git.CommitDate": "{{.Date}}",
	}
	// revisionVariables are the usual names of such variables. GO_VERSION and the like are not among them.
	revisionVariables = []struct {
		name        *regexp.Regexp
		placeholder string
	}{
		{regexp.MustCompile(`^((GIT|APP|BUILD|RELEASE|IMAGE)_?)?(VERSION|TAG)$`), "{{.Version}}"},
		{regexp.MustCompile(`^((GIT|GITHUB|BUILD)_?)?(COMMIT|COMMIT_(SHA|HASH)|SHA|HASH|REVISION)$`), "{{.Commit}}"},
		{regexp.MustCompile(`^((BUILD|COMMIT)_?)?DATE$`), "{{.Date}}"},
	}
	platformFields = map[string]string{".Os": "{{.OS}}", ".Arch": "{{.Arch}}", ".GoEnv.GOOS": "{{.OS}}", ".GoEnv.GOARCH": "{{.Arch}}"}
)

// translator carries another tool's settings over, and notes those that it cannot.
type translator struct {
	*draft
	file   string
	fields map[string]string
}

func (d *draft) translatorOf(file string) translator {
	return translator{d, file, maps.Clone(revisionFields)}
}

// text returns a template with our placeholders, if it has nothing but fields that we know.
func (t translator) text(template string) (text string, ok bool) {
	ok = true
	text = action.ReplaceAllStringFunc(template, func(match string) string {
		value, known := t.fields[action.FindStringSubmatch(match)[1]]
		ok = ok && known
		return value
	})
	return text, ok
}

// texts translates the entries of a key, and drops those that it cannot.
func (t translator) texts(key string, templates []string) (texts []string) {
	for _, template := range templates {
		if text, ok := t.text(template); ok {
			texts = append(texts, text)
		} else {
			t.note("%s: %s: %s is not carried over, since everyarch cannot fill in its template; write its value into %s", t.file, key, template, t.ConfigName)
		}
	}
	return texts
}

// pairs translates a map into KEY=VALUE entries.
func (t translator) pairs(key string, templates map[string]string) []string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		entries = append(entries, name+"="+templates[name])
	}
	return t.texts(key, entries)
}

// leftOver notes the keys of a section that nothing has read, but for those that do not bear on an image.
func (t translator) leftOver(section string, rest map[string]yaml.Node, harmless ...string) {
	for _, key := range slices.Sorted(maps.Keys(rest)) {
		if !slices.Contains(harmless, key) {
			t.note("%s: %s%s is not carried over", t.file, section, key)
		}
	}
}

// goOptions are the keys that goreleaser's and ko's builds share.
type goOptions struct {
	Env     gobuild.List `yaml:"env"`
	Flags   flagList     `yaml:"flags"`
	Tags    gobuild.List `yaml:"tags"`
	Ldflags gobuild.List `yaml:"ldflags"`
}

// flagList is a list that both tools also take as one string of several flags.
type flagList []string

// UnmarshalYAML implements yaml.Unmarshaler.
func (l *flagList) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*l = gobuild.List{node.Value}.Words()
		return nil
	}
	return node.Decode((*[]string)(l))
}

// options translates a build's options, without those that are our defaults.
func (t translator) options(from goOptions) (to gobuild.Options) {
	t.fields = maps.Clone(t.fields)
	maps.Copy(t.fields, platformFields)
	to.Tags = t.texts("tags", from.Tags)
	to.Env = slices.DeleteFunc(t.texts("env", from.Env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		isDefault := pair == cgoOff && !slices.Contains(from.Env, cgoOn)
		return isDefault || slices.Contains([]string{"GOOS", "GOARCH", "GO111MODULE"}, name)
	})
	for flags := slices.Clone(from.Flags); len(flags) > 0; flags = flags[1:] {
		name, value, joined := strings.Cut(strings.Replace(flags[0], "-tags ", "-tags=", 1), "=")
		name = strings.TrimLeft(name, "-")
		if (name == "tags" || name == "ldflags") && !joined && len(flags) > 1 {
			flags = flags[1:]
			value = flags[0]
		}
		switch name {
		case "tags":
			to.Tags = append(to.Tags, t.texts("tags", []string{value})...)
		case "ldflags":
			from.Ldflags = append(slices.Clip(from.Ldflags), value)
		case "trimpath", "a", "v":
		default:
			to.Flags = append(to.Flags, t.texts("flags", flags[:1])...)
		}
	}
	var ldflags []string
	for _, word := range from.Ldflags.Words() {
		switch last := len(ldflags) - 1; {
		case last >= 0 && (ldflags[last] == "-X" || !strings.HasPrefix(word, "-") && !strings.Contains(ldflags[last], " ")):
			ldflags[last] += " " + word
		case word != "-s" && word != "-w":
			ldflags = append(ldflags, word)
		}
	}
	t.guessVariables(ldflags)
	to.Ldflags = t.texts("ldflags", ldflags)
	return to
}

// guessVariables gives our placeholders to the variables through which a Makefile or a workflow passes the revision in.
func (t translator) guessVariables(ldflags []string) {
	for _, match := range action.FindAllStringSubmatch(strings.Join(ldflags, " "), -1) {
		variable, found := strings.CutPrefix(match[1], ".Env.")
		if _, known := t.fields[match[1]]; known || !found {
			continue
		}
		for _, guess := range revisionVariables {
			if guess.name.MatchString(variable) {
				t.fields[match[1]] = guess.placeholder
				t.note("%s: $%s in ldflags becomes %s, from git", t.file, variable, guess.placeholder)
			}
		}
	}
}

// platforms returns the Linux ones, sorted.
func (t translator) platforms(texts []string) (names []string) {
	var list []platform.Platform
	for _, text := range texts {
		switch p, err := platform.Parse(text); {
		case text == "all":
			t.note("%s: the platform all becomes %s; list more under platforms", t.file, platform.Join(platform.Default()))
			list = append(list, platform.Default()...)
		case err != nil || p.OS != "linux":
			t.note("%s: the platform %s is not carried over, since everyarch makes Linux images", t.file, text)
		default:
			list = append(list, p)
		}
	}
	slices.SortFunc(list, platform.Compare)
	for _, p := range slices.Compact(list) {
		names = append(names, p.String())
	}
	return names
}

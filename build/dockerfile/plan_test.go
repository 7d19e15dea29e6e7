package dockerfile_test

import (
	"errors"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/build/dockerfile"
	"github.com/everyarch/everyarch/images/index"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/testkit"
)

func TestConfig(t *testing.T) {
	built := run{
		Job: dockerfile.Job{Args: map[string]string{"TOKEN": "s3cret", "NAME": "base"}, Labels: map[string]string{"given": "yes"}},
		text: `ARG NAME GLOBAL=g
FROM $NAME
ENV HIDDEN=$GLOBAL
ARG GLOBAL TARGETARCH TOKEN
ARG HEADER="Bearer $TOKEN"
ENV SEEN=$GLOBAL-$TARGETARCH HOME=$HOME/x
LABEL given=no
EXPOSE 80 53-54/UDP
USER app
ENTRYPOINT run $HOME`,
	}.build(t)
	config := built.config(t)
	equal(t, config.Config, v1.Config{
		Env:        []string{"HOME=/home/app/x", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HIDDEN=", "SEEN=g-arm64"},
		Entrypoint: []string{"/bin/sh", "-c", "run $HOME"}, User: "app", Labels: map[string]string{"given": "yes"},
		ExposedPorts: map[string]struct{}{"80/tcp": {}, "53/udp": {}, "54/udp": {}},
	})
	equal(t, config.Created.Unix(), epoch)
	equal(t, config.History[2].CreatedBy+"; "+config.History[3].CreatedBy, "ARG GLOBAL=g TARGETARCH=arm64 TOKEN; ARG HEADER")
}

func TestBasesAreReportedAndLinked(t *testing.T) {
	built := run{text: "FROM --platform=linux/amd64 amd64-only AS a\nFROM base AS b\nFROM b\nCOPY --from=a /app /"}.build(t)
	child, err := index.Select(t.Context(), bases["base"], arm64)
	check(t, err)
	bare := bases["amd64-only"].Root.Digest
	equal(t, built.Bases, []dockerfile.Base{
		{Name: "base", Index: bases["base"].Root.Digest, Manifest: child.Desc.Digest, Final: true},
		{Name: "amd64-only", Index: bare, Manifest: bare},
	})
	if built.store.Origin(child.Manifest.Layers[0].Digest) != bases["base"].Store {
		t.Error("the base's layer is not linked")
	}
}

func TestBaseLacksThePlatform(t *testing.T) {
	for _, text := range []string{"FROM amd64-only", "FROM scratch\nCOPY --from=amd64-only /app /"} {
		_, err := run{text: text}.try(t.Context())
		missing, _ := errors.AsType[*index.MissingPlatformError](err)
		equal(t, missing, &index.MissingPlatformError{Image: "amd64-only", Want: arm64, Has: []platform.Platform{platform.Linux("amd64")}})
	}
}

func TestHandOver(t *testing.T) {
	for text, want := range map[string]string{
		"FROM base\n\nRUN true":                                 "Dockerfile:3 needs buildx: RUN executes a command",
		"FROM base AS a\nRUN x\nFROM base\nCOPY --from=a / /":   "Dockerfile:2 needs buildx: RUN",
		"FROM base AS a\nONBUILD RUN x\nFROM a":                 "Dockerfile:3 needs buildx: RUN",
		"FROM triggers":                                         "Dockerfile:1 needs buildx: in an ONBUILD trigger of triggers, RUN",
		"FROM base\nADD git@example.org:a/b.git /":              "Dockerfile:2 needs buildx: ADD downloads",
		"FROM base\nENV U=https://example.org\nADD $U /":        "Dockerfile:3 needs buildx: ADD downloads",
		"# syntax=example.org/other\nnot: a Dockerfile":         "Dockerfile:1 needs buildx: it names the frontend example.org/other",
		"# syntax=docker/dockerfile:1-labs\nFROM base\nNEW one": "Dockerfile:1 needs buildx: it names the frontend",
		"FROM base\nCOPY <<E /.wh.etc\nE":                       "Dockerfile:2 needs buildx: /.wh.etc has the name of a whiteout",
	} {
		_, err := run{text: text}.try(t.Context())
		if _, ok := errors.AsType[*dockerfile.HandOver](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "Dockerfile",
		"FROM base\nCOPPY a b":                "Dockerfile:2: dockerfile parse error on line 2: unknown instruction: COPPY (did you mean COPY?)",
		"FROM base\rCOPY a b\r":               "carriage returns alone",
		"FROM base\nCOPY <<E /a\nE \n":        "Dockerfile:2: unterminated heredoc; its last word",
		"FROM $UNSET":                         "Dockerfile:1: FROM $UNSET is empty",
		"FROM absent":                         "Dockerfile:1: read the base absent: not found",
		"FROM base\nCOPY a /":                 "Dockerfile:2: the context has no a;",
		"FROM scratch\nCOPY --from=base /a /": "Dockerfile:2: base has no /a",
		"FROM scratch\nCOPY --from=base /usr/ /\nCOPY --from=base / /": "Dockerfile:3: cannot copy a file onto the directory /bin",
		"FROM scratch\nUSER app\nWORKDIR /a":                           "Dockerfile:3: the owner app cannot be looked up",
		"FROM base AS a\nCOPY --from=a / /":                            "Dockerfile:2: stage a must come before",
	} {
		if _, err := (run{text: text}).try(t.Context()); err == nil {
			t.Errorf("%q builds", text)
		} else {
			testkit.Contains(t, err.Error(), want)
		}
	}
}

func TestDockerfileAsSavedOnWindows(t *testing.T) {
	const text = "# syntax=docker/dockerfile:1\nFROM scratch\nENV A=1 \\\n B=2\nCOPY <<E /x\nline\nE\n"
	want := run{text: text}.build(t).Manifest
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	for _, saved := range []string{windows, "\ufeff" + windows, "\xff\xfe" + strings.Join(strings.Split(windows, ""), "\x00") + "\x00"} {
		file, err := dockerfile.Read(directory(t, map[string]string{"Dockerfile": saved}) + "/Dockerfile")
		check(t, err)
		equal(t, run{Job: dockerfile.Job{File: file}}.build(t).Manifest, want)
	}
}

func TestOutline(t *testing.T) {
	file, err := dockerfile.Parse("Dockerfile", []byte(`FROM --platform=linux/s390x tools AS build
RUN --mount=type=bind,source=src,target=/src --mount=from=helper,target=/h --mount=type=cache,target=/c make
FROM base
ARG TARGETPLATFORM
COPY $TARGETPLATFORM/app ${OF_THE_BASE}/x /
COPY --from=build /out /`))
	check(t, err)
	outline, err := dockerfile.Job{File: file}.Outline(arm64)
	check(t, err)
	s390x := platform.Linux("s390x")
	equal(t, outline, &dockerfile.Outline{
		HandOver: &dockerfile.HandOver{File: "Dockerfile", Line: 2, Reason: "RUN executes a command"},
		Images: []dockerfile.ImageUse{
			{Name: "base", Platform: arm64, Line: 3, Final: true}, {Name: "tools", Platform: s390x, Line: 1}, {Name: "helper", Platform: arm64, Line: 2},
		},
		Runs: []dockerfile.Run{{Line: 2, Platform: s390x}}, Stages: []string{"build"}, Sources: []string{"linux/arm64/app", ".", "src"},
	})
}

// FuzzOutline starts no goroutine and writes no file, so it runs far more inputs than FuzzBuild.
func FuzzOutline(f *testing.F) {
	f.Add("# syntax=docker/dockerfile:1\nARG A=b\nFROM --platform=$BUILDPLATFORM ${A}ase AS a\nRUN --mount=from=0,source=$A x\nFROM a\nONBUILD ADD <<E /\nE\nCOPY --from=a $A/* /")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := dockerfile.Parse("Dockerfile", []byte(text))
		if err != nil {
			return
		}
		outline, err := dockerfile.Job{File: file}.Outline(arm64)
		if err == nil && len(outline.Runs) > 0 && outline.HandOver == nil {
			t.Error("a RUN is not handed over")
		}
	})
}

func FuzzBuild(f *testing.F) {
	f.Add("FROM base AS a\nARG A=1\nCOPY --parents --chown=app --chmod=u+x <<E /bin/$A\nx\nE\nFROM a\nEXPOSE 1-3\nCOPY --from=0 --link /usr/* ./")
	f.Add("FROM base AS a\nONBUILD COPY --from=a --exclude=x / /\nFROM a\nWORKDIR ../x\nRUN --mount=from=a x")
	f.Fuzz(func(t *testing.T, text string) {
		if built, err := (run{text: text}).try(t.Context()); err == nil {
			equal(t, len(built.config(t).RootFS.DiffIDs), len(built.Manifest.Layers))
		}
	})
}

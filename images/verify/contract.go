package verify

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/program"
)

// olmUser is the uid that Operator Lifecycle Manager gives its restricted Pods.
const olmUser = "1001"

// Contract is what another system needs of an image. The zero value needs nothing.
type Contract struct {
	Name string
	// Runs are started in the image, by path or through PATH.
	Runs []string
	// Copies are copied out with cp, and started in another image. Those in AsFiles are
	// copied with -R, which takes a symbolic link as it is.
	Copies, AsFiles []string
	// Serves means that the image also needs /tmp and nsswitch.conf.
	Serves bool
}

// OLMUtil returns what every version of Operator Lifecycle Manager needs of its --util-image.
func OLMUtil() Contract {
	return Contract{Name: "olm-util", Runs: []string{"/bin/cp", "cp"}, Copies: []string{"/bin/cpb", "/bin/copy-content"}, AsFiles: []string{"/bin/cpb"}}
}

// OLMOpm returns what every version of Operator Lifecycle Manager needs of its --opmImage.
func OLMOpm() Contract {
	return Contract{Name: "olm-opm", Runs: []string{"/bin/opm", "opm", "grpc_health_probe"}, Serves: true}
}

// ParseContract returns the contract of that name. The empty name is no contract.
func ParseContract(name string) (Contract, error) {
	for _, contract := range []Contract{{}, OLMUtil(), OLMOpm()} {
		if contract.Name == name {
			return contract, nil
		}
	}
	return Contract{}, fmt.Errorf("unknown contract %q; use olm-util or olm-opm", name)
}

// starts returns each program as the image's own user, and as the one that OLM may choose.
func (c Contract) starts(own program.Process) (starts []program.Process) {
	restricted := own
	restricted.User = olmUser
	for _, process := range []program.Process{own, restricted} {
		process.Capabilities = &program.Capabilities{Drop: []string{"ALL"}}
		for _, name := range c.Runs {
			starts = append(starts, process.WithArgs(name))
		}
		process.Copied = true
		for _, name := range c.Copies {
			starts = append(starts, process.WithArgs(name))
		}
	}
	return starts
}

var resolvesHosts = regexp.MustCompile(`(?m)^\s*hosts:.*\bfiles\b.*\bdns\b`)

// needs checks what the contract asks for besides starts.
func (c Contract) needs(ctx context.Context, target Target) (findings []finding.Finding, err error) {
	if c.Name == "" {
		return nil, nil
	}
	for _, name := range c.AsFiles {
		if link, err := target.FS.Lstat(name); err == nil && link.Kind == layer.Symlink {
			findings = append(findings, finding.Finding{
				Severity: finding.Error, Rule: finding.NotFound, Path: name, Chain: []string{name, link.Link},
				Layer: link.Layer.Desc.Digest.String(), Step: link.Layer.Step,
				Message: name + " is a symbolic link: cp -R copies the link, which leads nowhere in the bundle's container",
				Hint:    "make it a regular file or a hard link",
			})
		}
	}
	warn := func(path, message, hint string) {
		findings = append(findings, finding.Finding{Severity: finding.Warning, Rule: finding.Contract, Path: path, Message: c.Name + " " + message, Hint: hint})
	}
	user, _, _ := strings.Cut(target.Child.Config.Config.User, ":")
	if uid, err := strconv.Atoi(user); err != nil || uid == 0 {
		warn("", fmt.Sprintf("wants a numeric USER that is not root, and the image has %q", user), "add USER "+olmUser)
	}
	if !c.Serves {
		return findings, nil
	}
	if tmp, err := target.FS.Stat("/tmp"); err != nil || tmp.Kind != layer.Dir || tmp.Mode&0o003 != 0o003 {
		warn("/tmp", "wants a /tmp that every user can write to, for opm serve", "add /tmp with mode 1777")
	}
	var switches []byte
	if node, statErr := target.FS.Stat("/etc/nsswitch.conf"); statErr == nil && node.Kind == layer.File {
		switches, err = node.Read(ctx)
	}
	if err == nil && !resolvesHosts.Match(switches) {
		warn("/etc/nsswitch.conf", "wants /etc/nsswitch.conf to have `hosts: files dns`", "add that file")
	}
	return findings, err
}

//go:build e2e

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/testkit"
)

// cosign's flags for a key, no transparency log and no network.
const (
	cosignSign   = "cosign sign --recursive --yes --key cosign.key --use-signing-config=false --tlog-upload=false "
	cosignVerify = "cosign verify --key cosign.pub --insecure-ignore-tlog --trusted-root root.json "
)

func BenchmarkVerify(b *testing.B) {
	nearAndFar(b, "small", func(l *lab) { l.verify(l.small(), noSlower, noSlower, noSlower) })
	nearAndFar(b, "100-layers", func(l *lab) {
		l.verify(l.synthetic("layers", architectures, func(arch string) (layers []testkit.Layer) {
			for n := range 99 {
				layers = append(layers, testkit.Layer{testkit.File(fmt.Sprint("/data", n), filler(fmt.Sprint(arch, n), 100_000))})
			}
			return layers
		}), noSlower, noSlower, noSlower)
	})
	nearAndFar(b, "large", func(l *lab) {
		if l.far {
			l.verify(l.large(), noSlower, noSlower, noSlower)
			return
		}
		l.rounds = 3
		l.verify(l.large(), 4.5, 1.5, 50)
	})
	scenario(b, "500000-files", func(l *lab) { l.verifyGrowth(l.manyFiles(500_000), l.manyFiles(50_000), 0) })
	scenario(b, "300MB-file", func(l *lab) { l.verifyGrowth(l.oneFile(300), l.oneFile(30), 256) })
	nearAndFar(b, "signatures", (*lab).verifySignatures)
}

func (l *lab) small() input {
	return l.synthetic("small", architectures, func(arch string) []testkit.Layer {
		return []testkit.Layer{{testkit.File("/bin/tool", program(arch, "", 3*megabyte))}}
	})
}

func (l *lab) manyFiles(count int) input {
	return l.synthetic(fmt.Sprint("files-", count), []string{"amd64"}, func(string) []testkit.Layer {
		var layer testkit.Layer
		for n := range count {
			dir := fmt.Sprint("/package-", n/50)
			if n%50 == 0 {
				layer = append(layer, testkit.Dir(dir))
			}
			layer = append(layer, testkit.File(fmt.Sprintf("%s/module-%d.js", dir, n), fmt.Sprintf("exports.n = %d\n", n)).WithMode(0o644))
		}
		return []testkit.Layer{layer}
	})
}

func (l *lab) oneFile(megabytes int) input {
	return l.synthetic(fmt.Sprint("bytes-", megabytes), []string{"amd64"}, func(arch string) []testkit.Layer {
		return []testkit.Layer{{testkit.File("/bin/tool", program(arch, "", megabytes*megabyte))}}
	})
}

// verify takes the targets beside crane validate, and beside the exports with an empty and with a warm cache.
func (l *lab) verify(in input, overValidate, overExports, warmOverExports float64) {
	cold, warm := l.coldAndWarm("everyarch verify --format json "+in.ref, l.passes(len(in.children)))
	cold.limits.memoryMiB = 256
	validate, exports, floor := l.validate(in), l.exports(in), l.floor(in)
	if l.far {
		// crane validate sends one request at a time, so from afar the exports are the peer to beat.
		l.race(cold, warm, exports, floor)
	} else {
		l.race(cold, warm, validate, exports, floor)
		l.compare(cold, validate, overValidate)
	}
	l.compare(cold, exports, overExports)
	l.compare(cold, floor, noTarget)
	l.compare(warm, exports, warmOverExports)
}

func (l *lab) verifyGrowth(whole, tenth input, memoryMiB int) {
	cold, warm := l.coldAndWarm("everyarch verify --format json "+whole.ref, l.passes(1))
	cold.limits.memoryMiB = memoryMiB
	less := &contender{name: "a tenth", command: "everyarch verify --format json " + tenth.ref, before: cold.before, check: cold.check}
	exports := l.exports(whole)
	l.race(less, cold, warm, exports)
	l.compare(cold, exports, noSlower)
	l.compare(warm, exports, noSlower)
	l.growth(cold, less)
}

func (l *lab) verifySignatures() {
	in := l.small()
	l.destination()
	l.keys()
	l.do("crane copy " + in.ref + " {destination}/signed:v1")
	l.do(cosignSign + "{destination}/signed@" + in.digest)
	refs := "{destination}/signed:v1"
	for _, child := range in.children {
		refs += " {destination}/signed@" + child.Desc.Digest.String()
	}
	cold, warm := l.coldAndWarm("everyarch verify --format json --fail-on warning --public-key cosign.pub {destination}/signed:v1", l.passes(4))
	cosign := &contender{name: "cosign verify", command: cosignVerify + refs, check: l.prints(5, `"critical"`)}
	l.race(cold, warm, cosign)
	l.compare(cold, cosign, noSlower)
	l.compare(warm, cosign, noSlower)
}

// keys writes cosign.key, cosign.pub, and a trusted root that spares cosign a download.
func (l *lab) keys() {
	l.do("cosign generate-key-pair")
	l.Write("root.json", `{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`)
}

func (l *lab) coldAndWarm(command string, check func(string)) (cold, warm *contender) {
	return &contender{name: "empty cache", command: command, before: l.without("cache"), check: check, limits: limits{layersOnce: true}},
		&contender{name: "warm cache", command: command, check: check, limits: limits{noLayer: true}}
}

// passes returns a check that a JSON report found that many platforms fine, over all its images.
func (l *lab) passes(platforms int) func(string) {
	return func(output string) {
		report, fine := testkit.DecodeJSON[finding.Report](l.b, output), 0
		for _, image := range report.Images {
			for _, verdict := range image.Platforms {
				if verdict.Status == finding.StatusOK {
					fine++
				}
			}
		}
		if !report.OK || fine != platforms {
			l.b.Fatalf("%d platforms passed, want %d:\n%.2000s", fine, platforms, output)
		}
	}
}

func (l *lab) validate(in input) *contender {
	return &contender{name: "crane validate", command: "crane validate --remote " + in.ref, check: l.prints(1, "PASS")}
}

// listExport follows `crane export`. It prints "listed" if the tar was whole and not empty.
const listExport = ` - | tar -t | wc -l | sed -n "s/^[1-9].*/listed/p"`

func (l *lab) exports(in input) *contender {
	var platforms []string
	for _, child := range in.children {
		platforms = append(platforms, child.Platform.String())
	}
	return &contender{name: "crane export", command: inParallel(platforms, "crane export --platform $0 "+in.ref+listExport), check: l.prints(len(platforms), "listed")}
}

func (l *lab) floor(in input) *contender {
	command, blobs := floorProgram, strings.NewReplacer("{source}", " http://{source}/v2", ":v1", "/blobs/").Replace(in.ref)
	var hashes []string
	for _, child := range in.children {
		for n, layer := range child.Manifest.Layers {
			command += blobs + layer.Digest.String()
			hashes = append(hashes, layer.Digest.String()+" "+child.Config.RootFS.DiffIDs[n].String())
		}
	}
	return &contender{name: "floor: fetch, inflate, hash", command: command, check: func(output string) { testkit.Contains(l.b, output, hashes...) }}
}

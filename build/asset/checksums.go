package asset

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/everyarch/everyarch/internal/textfile"
)

// MaxChecksumsSize bounds a checksums file, in bytes.
const MaxChecksumsSize = 8 << 20

// Sum is a SHA-256 or SHA-512 checksum, in lower-case hexadecimal.
type Sum string

var (
	sumPattern = `([0-9a-fA-F]{128}|[0-9a-fA-F]{64})`
	gnuLine    = regexp.MustCompile(`^(?:sha256:|sha512:)?` + sumPattern + `(?:\s+\*?(.+))?$`)
	bsdLine    = regexp.MustCompile(`^SHA(?:2-)?(?:256|512) ?\((.+)\) ?= ?` + sumPattern + `$`)
)

// Checksums maps file names to their checksums. A checksum that stands alone has the empty name.
type Checksums map[string][]Sum

// ParseChecksums reads the output of sha256sum, sha512sum, shasum or openssl. It skips other
// lines, such as those of a signature around the list.
func ParseChecksums(data []byte) (Checksums, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	list := Checksums{}
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(line)
		if match := gnuLine.FindStringSubmatch(line); match != nil {
			list.add(match[2], match[1])
		} else if match := bsdLine.FindStringSubmatch(line); match != nil {
			list.add(match[1], match[2])
		}
	}
	if len(list) == 0 {
		return nil, errors.New("it holds no SHA-256 or SHA-512 checksum")
	}
	return list, nil
}

func (c Checksums) add(name, sum string) {
	if name = path.Clean(strings.ReplaceAll(name, `\`, "/")); name == "." || name == "-" {
		name = ""
	}
	c[name] = append(c[name], Sum(strings.ToLower(sum)))
}

// Names returns the listed files, sorted.
func (c Checksums) Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c)), func(name string) bool { return name == "" })
}

// For returns the checksums of the file at a slash-separated path. Lists are often made in
// another directory than the one published, so the entry with the longest common ending counts.
func (c Checksums) For(file string) []Sum {
	var best []Sum
	longest, base := 0, path.Base(file)
	for name := range c {
		if !strings.HasSuffix(name, base) {
			continue
		}
		switch shared := sharedEnding(name, file); {
		case shared > longest:
			best, longest = slices.Clone(c[name]), shared
		case shared == longest && shared > 0:
			best = append(best, c[name]...)
		}
	}
	if len(c) == 1 && best == nil {
		return c[""]
	}
	slices.Sort(best)
	return best
}

// sharedEnding counts the last elements that two paths have in common.
func sharedEnding(a, b string) (count int) {
	left, right := strings.Split(a, "/"), strings.Split(b, "/")
	for count < min(len(left), len(right)) && left[len(left)-1-count] == right[len(right)-1-count] {
		count++
	}
	return count
}

// SumFile returns a file's SHA-256.
func SumFile(file string) (Sum, error) { return sumFile(file, sha256.New()) }

func sumFile(file string, hasher hash.Hash) (Sum, error) {
	content, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer content.Close()
	if _, err := io.Copy(hasher, content); err != nil {
		return "", err
	}
	return Sum(hex.EncodeToString(hasher.Sum(nil))), nil
}

// Mismatch describes the first of the wanted checksums that a file does not have, or returns
// nothing. The caller gives the file's SHA-256.
func Mismatch(file string, sha256Sum Sum, wanted []Sum) (string, error) {
	for _, want := range wanted {
		got, algorithm := sha256Sum, "SHA-256"
		if len(want) != len(got) {
			var err error
			if got, err = sumFile(file, sha512.New()); err != nil {
				return "", err
			}
			algorithm = "SHA-512"
		}
		if got != want {
			return fmt.Sprintf("its %s is %s, not %s", algorithm, got, want), nil
		}
	}
	return "", nil
}

package asset

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/everyarch/everyarch/internal/testkit"
)

func TestChecksumsAreReadAsEachProgramWritesThem(t *testing.T) {
	t.Parallel()
	sum, other := strings.Repeat("ab", 32), strings.Repeat("cd", 32)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sum + "  a b.zip\r\n")
	testkit.Check(t, err)
	for _, text := range []string{
		other + "  a b.zip.sig\n" + sum + "  a b.zip\n" + other + "  xa b.zip",
		sum + " *a b.zip", sum + "\t./a b.zip \t", sum + `  dist\a b.zip`, sum + "  /home/builder/a b.zip",
		"\ufeff" + strings.ToUpper(sum) + "  a b.zip\r\n\r\n", wide,
		"SHA256 (a b.zip) = " + sum, "SHA2-256(a b.zip)= " + sum,
		"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n" + sum + "  a b.zip\n-----BEGIN PGP SIGNATURE-----\n",
		sum, sum + "  -\n", other + "  b.zip\r" + sum + "  a b.zip\r",
		other + "  arm64/a b.zip\n" + sum + "  amd64/a b.zip",
	} {
		list, err := ParseChecksums([]byte(text))
		if got := list.For("/v1/amd64/a b.zip"); err != nil || !slices.Equal(got, []Sum{Sum(sum)}) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "<html>Not Found</html>", sum[:32] + "  md5.zip", sum + "00  long.zip"} {
		if list, err := ParseChecksums([]byte(text)); err == nil {
			t.Errorf("%q gave %v", text, list)
		}
	}
}

func FuzzParseChecksums(f *testing.F) {
	f.Add([]byte(strings.Repeat("ab", 32) + " *dist/a.zip\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		list, _ := ParseChecksums(data)
		for _, name := range list.Names()[:min(len(list.Names()), 20)] {
			if sums := list.For(name); len(sums) == 0 || len(sums[0]) != 64 && len(sums[0]) != 128 {
				t.Errorf("%q has the checksums %q", name, sums)
			}
		}
	})
}

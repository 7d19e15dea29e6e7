package testkit

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// ProgramFor returns the headers of a program for OS/ARCH. darwin/all gives a universal one.
func ProgramFor(target string) []byte {
	system, arch, _ := strings.Cut(target, "/")
	file := make([]byte, 512)
	cpus := map[string]macho.Cpu{"amd64": macho.CpuAmd64, "arm64": macho.CpuArm64}
	switch {
	case target == "darwin/all":
		_, _ = binary.Encode(file, binary.BigEndian, []uint32{
			macho.MagicFat, 2, uint32(macho.CpuAmd64), 0, 512, 512, 0, uint32(macho.CpuArm64), 0, 1024, 512, 0,
		})
		return slices.Concat(file, ProgramFor("darwin/amd64"), ProgramFor("darwin/arm64"))
	case system == "darwin":
		_, _ = binary.Encode(file, binary.LittleEndian, macho.FileHeader{Magic: macho.Magic64, Cpu: cpus[arch], Type: macho.TypeExec})
	case system == "windows":
		machines := map[string]uint16{"amd64": pe.IMAGE_FILE_MACHINE_AMD64, "arm64": pe.IMAGE_FILE_MACHINE_ARM64, "386": pe.IMAGE_FILE_MACHINE_I386}
		copy(file, "MZ")
		copy(file[0x3c:], "\x40\x00\x00\x00PE\x00\x00")
		_, _ = binary.Encode(file[0x44:], binary.LittleEndian, pe.FileHeader{Machine: machines[arch], Characteristics: pe.IMAGE_FILE_EXECUTABLE_IMAGE})
	default:
		return Static(arch)
	}
	return file
}

// Member is a file in an archive. It is executable unless Mode says otherwise.
type Member struct {
	Name    string
	Content []byte
	Mode    int64
	// Symlink and Hardlink work in tar archives.
	Symlink, Hardlink string
}

// Pack returns an archive in the format that a file name ends in. Without .tar or .zip,
// it is the first member alone, compressed if the name says so.
func Pack(t testing.TB, name string, members ...Member) []byte {
	t.Helper()
	var plain bytes.Buffer
	switch {
	case strings.HasSuffix(name, ".zip"):
		archive := zip.NewWriter(&plain)
		for _, member := range members {
			w, err := archive.Create(member.Name)
			Check(t, err)
			_, err = w.Write(member.Content)
			Check(t, err)
		}
		Check(t, archive.Close())
	case strings.Contains(name, ".tar") || strings.HasSuffix(name, ".tgz"):
		archive := tar.NewWriter(&plain)
		for _, member := range members {
			Check(t, archive.WriteHeader(member.header()))
			_, err := archive.Write(member.Content)
			Check(t, err)
		}
		Check(t, archive.Close())
	default:
		plain.Write(members[0].Content)
	}
	var packed bytes.Buffer
	var compressor io.WriteCloser
	var err error
	switch path.Ext(name) {
	case ".gz", ".tgz":
		compressor = gzip.NewWriter(&packed)
	case ".xz":
		compressor, err = xz.WriterConfig{DictCap: 1 << 16}.NewWriter(&packed)
	case ".zst":
		compressor, err = zstd.NewWriter(&packed)
	default:
		return plain.Bytes()
	}
	Check(t, err)
	_, err = plain.WriteTo(compressor)
	Check(t, err)
	Check(t, compressor.Close())
	return packed.Bytes()
}

func (m Member) header() *tar.Header {
	header := &tar.Header{Name: m.Name, Mode: m.Mode, Size: int64(len(m.Content)), Linkname: m.Symlink + m.Hardlink}
	if m.Mode == 0 {
		header.Mode = 0o755
	}
	if m.Symlink != "" {
		header.Typeflag = tar.TypeSymlink
	} else if m.Hardlink != "" {
		header.Typeflag = tar.TypeLink
	}
	return header
}

// Assets maps the names of a release's files to their content.
type Assets map[string][]byte

// AssetsFor returns an archive holding the program for each platform. OS and ARCH in the pattern stand for it.
func AssetsFor(t testing.TB, program, pattern string, targets ...string) Assets {
	t.Helper()
	assets := Assets{}
	for _, target := range targets {
		system, arch, _ := strings.Cut(target, "/")
		name := strings.NewReplacer("OS", system, "ARCH", arch).Replace(pattern)
		assets[name] = Pack(t, name, Member{Name: program, Content: ProgramFor(target)}, Member{Name: "LICENSE", Content: []byte("Terms\n"), Mode: 0o644})
	}
	return assets
}

// WithSums adds sha256sum's output for the other files, by their base names.
func (a Assets) WithSums(list string) Assets {
	delete(a, list)
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(a)) {
		text = fmt.Appendf(text, "%x  %s\n", sha256.Sum256(a[name]), path.Base(name))
	}
	a[list] = text
	return a
}

// AssetServer serves a release's files on loopback, with ETags.
type AssetServer struct {
	URL string

	mu       sync.Mutex
	assets   Assets
	requests int
	bodies   int
}

// ServeAssets starts a server that stops with the test.
func ServeAssets(t testing.TB, assets Assets) *AssetServer {
	t.Helper()
	s := &AssetServer{assets: maps.Clone(assets)}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Replace changes what is served.
func (s *AssetServer) Replace(assets Assets) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.assets = maps.Clone(assets)
}

// Traffic returns how many requests came since the last call, and how many of them got a whole file.
func (s *AssetServer) Traffic() (requests, bodies int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests, bodies, s.requests, s.bodies = s.requests, s.bodies, 0, 0
	return requests, bodies
}

func (s *AssetServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	content, found := s.assets[strings.TrimPrefix(r.URL.Path, "/")]
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256(content))
	if s.requests++; found && r.Header.Get("If-None-Match") != etag && r.Header.Get("Range") == "" {
		s.bodies++
	}
	s.mu.Unlock()
	if !found {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("ETag", etag)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

package tools

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/everyarch/everyarch/build/asset"
	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/internal/atomicfile"
)

// The cache holds a record for each key, and the programs by their SHA-256.
const (
	recordsKind  = "tools"
	programsKind = "tool-programs"
)

// Program is a tool's checked program for one platform.
type Program struct {
	// Path is a file that lasts until the Fetcher is closed. The caller must not change it.
	Path       string    `json:"-"`
	SHA256     asset.Sum `json:"sha256"`
	FromSource bool      `json:"fromSource,omitempty"`
	// Findings are the warnings and notes that the user should see.
	Findings []finding.Finding `json:"findings,omitempty"`
}

// Program returns a tool's program for exactly that platform: the asset's, or else one built
// from source. A failed check is an error that wraps finding.ErrRefused.
func (f *Fetcher) Program(ctx context.Context, tool Tool, p platform.Platform) (Program, error) {
	t, err := tool.on(p)
	if err != nil {
		return Program{}, fmt.Errorf("tool %s: %w", tool.Name, err)
	}
	program, err := f.obtain(ctx, t)
	if err != nil {
		return Program{}, fmt.Errorf("tool %s for %s: %w", tool.Name, p, err)
	}
	if fault, failed := firstError(program.Findings); failed {
		return Program{}, finding.Refuse("%s: %s\n%s", fault.Rule, fault.Message, fault.Hint)
	}
	return program, nil
}

// obtain returns a Program with no Path where a finding is an error.
func (f *Fetcher) obtain(ctx context.Context, t target) (Program, error) {
	return f.programs.Do(ctx, t.key(), func() (Program, error) {
		if t.url == nil {
			return f.fromSource(ctx, t)
		}
		program, err := f.fromAsset(ctx, t)
		if fault, _ := firstError(program.Findings); err == nil && isMissing(fault) && t.tool.Go != "" {
			return f.fallBack(ctx, t, fault)
		}
		return program, err
	})
}

// fromAsset trusts the cache only for a checksum that the config file or the release gives now.
func (f *Fetcher) fromAsset(ctx context.Context, t target) (Program, error) {
	key := t.key()
	if program, found := f.recall(t, key); found {
		return program, nil
	}
	want, err := f.expect(ctx, t)
	if err != nil {
		return Program{}, err
	}
	if want.pinned == nil {
		key = fmt.Sprint(key, want.sums)
		if program, found := f.recall(t, key); found {
			return program, nil
		}
	}
	program, err := f.unpack(ctx, t, want)
	if err == nil && program.Path != "" && (want.pinned != nil || want.sums != nil) {
		f.remember(key, program)
	}
	return program, err
}

// unpack downloads and checks the asset, and takes its program out.
func (f *Fetcher) unpack(ctx context.Context, t target, want expectation) (Program, error) {
	path, err := f.tempPath()
	if err != nil {
		return Program{}, err
	}
	spool, err := os.Create(path)
	if err != nil {
		return Program{}, err
	}
	defer os.Remove(path)
	defer spool.Close()
	e, err := f.examine(ctx, t, want, "", spool)
	defer os.Remove(e.file)
	if _, failed := firstError(e.findings); err != nil || failed {
		return Program{Findings: e.findings}, err
	}
	program, err := f.keep(e.program.Content(spool))
	program.Findings = e.findings
	return program, err
}

// keep writes a program to a temporary file.
func (f *Fetcher) keep(content io.Reader) (Program, error) {
	temp, err := f.tempPath()
	if err != nil {
		return Program{}, err
	}
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return Program{}, err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(file, hash), content); err != nil {
		return Program{}, err
	}
	return Program{Path: temp, SHA256: asset.Sum(hex.EncodeToString(hash.Sum(nil)))}, file.Close()
}

func (f *Fetcher) remember(key string, program Program) {
	path, ok := f.options.Cache.Path(programsKind, string(program.SHA256))
	if !ok {
		return
	}
	file, err := atomicfile.Create(filepath.Dir(path))
	if err != nil {
		return
	}
	defer file.Discard()
	if copyFrom(program.Path)(file) == nil && file.Commit(path, 0o755) == nil {
		record, _ := json.Marshal(program)
		f.options.Cache.Put(recordsKind, key, record)
	}
}

func (f *Fetcher) recall(t target, key string) (program Program, found bool) {
	record, found := f.options.Cache.Get(recordsKind, key)
	if !found || json.Unmarshal(record, &program) != nil {
		return Program{}, false
	}
	program.Path, _ = f.options.Cache.Path(programsKind, string(program.SHA256))
	program.Findings = t.relocated(program.Findings)
	return program, holds(program.Path, program.SHA256)
}

func holds(path string, want asset.Sum) bool {
	sum, err := asset.SumFile(path)
	return err == nil && sum == want
}

func copyFrom(path string) func(io.Writer) error {
	return func(w io.Writer) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(w, file)
		return err
	}
}

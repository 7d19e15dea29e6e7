package tools

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/everyarch/everyarch/build/asset"
	"github.com/everyarch/everyarch/images/store"
)

// MaxDownloadSize bounds an asset, in bytes.
const MaxDownloadSize = 2 << 30

// download is an asset in a temporary file.
type download struct {
	file   string
	sha256 asset.Sum
	etag   string
}

// request addresses one of a target's files. The token goes only to the asset's own host.
func (f *Fetcher) request(t target, address *url.URL, header map[string]string) request {
	r := request{url: address, header: header}
	for _, pair := range f.options.Environment {
		if name, value, _ := strings.Cut(pair, "="); name != "" && name == t.tool.TokenEnv && sameOrigin(address, t.url) {
			r.token = strings.TrimSpace(value)
		}
	}
	return r
}

// download gives errNotModified if the asset still has the ETag.
func (f *Fetcher) download(ctx context.Context, t target, etag string) (download, error) {
	file, err := f.tempPath()
	if err != nil {
		return download{}, err
	}
	header := map[string]string{}
	if etag != "" {
		header["If-None-Match"] = etag
	}
	got := download{file: file}
	err = f.get(ctx, f.request(t, t.url, header), func(response *http.Response) error {
		out, err := os.Create(file)
		if err != nil {
			return err
		}
		hash := sha256.New()
		err = copyBody(io.MultiWriter(out, hash), response, MaxDownloadSize)
		got.sha256 = asset.Sum(hex.EncodeToString(hash.Sum(nil)))
		// A weak ETag does not promise the same bytes.
		if tag := response.Header.Get("ETag"); !strings.HasPrefix(tag, "W/") {
			got.etag = tag
		}
		return errors.Join(err, out.Close())
	})
	return got, err
}

func copyBody(to io.Writer, response *http.Response, limit int64) error {
	if response.ContentLength <= limit {
		if size, err := io.Copy(to, io.LimitReader(response.Body, limit+1)); err != nil || size <= limit {
			return err
		}
	}
	return fmt.Errorf("%w: this file may have %d MiB", store.ErrLimit, limit>>20)
}

// exists asks for one byte, since signed download addresses often refuse HEAD.
func (f *Fetcher) exists(ctx context.Context, t target) (found bool, err error) {
	err = f.get(ctx, f.request(t, t.url, map[string]string{"Range": "bytes=0-0"}), func(response *http.Response) error {
		found = !strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return found, err
}

// listing is a release's checksums file.
type listing struct {
	sums asset.Checksums
	// fault says why there are no sums, though the tool names a file.
	fault string
	// err is kept, so that each platform does not ask a failing server again.
	err error
}

func (f *Fetcher) listing(ctx context.Context, t target) (listing, error) {
	if t.checksums == nil {
		return listing{}, nil
	}
	list, err := f.listings.Do(ctx, t.checksums.String(), func() (listing, error) {
		var text strings.Builder
		err := f.get(ctx, f.request(t, t.checksums, nil), func(response *http.Response) error {
			text.Reset()
			return copyBody(&text, response, asset.MaxChecksumsSize)
		})
		if errors.Is(err, store.ErrNotFound) {
			return listing{fault: "it does not exist"}, nil
		} else if err != nil {
			return listing{err: err}, ctx.Err()
		}
		sums, err := asset.ParseChecksums([]byte(text.String()))
		if err == nil {
			return listing{sums: sums}, nil
		}
		if strings.HasPrefix(http.DetectContentType([]byte(text.String())), "text/html") {
			return listing{fault: "it is an HTML error page"}, nil
		}
		return listing{fault: err.Error()}, nil
	})
	return list, cmp.Or(err, list.err)
}

// assetName returns the asset's file name, as a checksums file has it.
func (t target) assetName() string { return path.Base(t.url.Path) }

//go:build e2e

package bench

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"
)

// floorProgram is the name under which the test binary runs fetchInflateHash.
const floorProgram = "fetch-inflate-hash"

// fetchInflateHash does the least that any check of layers must, and prints each one's digest and diff ID.
func fetchInflateHash(urls []string) error {
	var group errgroup.Group
	for _, url := range urls {
		group.Go(func() error {
			response, err := http.Get(url)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			packed, plain := sha256.New(), sha256.New()
			inflated, err := gzip.NewReader(bufio.NewReaderSize(io.TeeReader(response.Body, packed), 256<<10))
			if err != nil {
				return err
			}
			_, err = io.Copy(plain, inflated)
			fmt.Printf("sha256:%x sha256:%x\n", packed.Sum(nil), plain.Sum(nil))
			return err
		})
	}
	return group.Wait()
}

package publish

import (
	"bytes"
	"io"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/internal/testkit"
)

func TestRelay(t *testing.T) {
	t.Parallel()
	noise := make([]byte, 4*minPiped)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	image := testkit.Healthy("amd64")
	image.Layers = []testkit.Layer{{testkit.File("/noise", noise)}}
	mediaType, packed := testkit.Compress("", image.Layers[0].Tar())
	layer := store.Describe(mediaType, packed)

	for name, c := range map[string]struct {
		fault                    testkit.Rule
		sameRegistry, stopsEarly bool
		damaged                  bool
		downloads, uploads       int
		arrives                  bool
	}{
		"one download feeds both":         {downloads: 1, uploads: 1, arrives: true},
		"a mount needs no upload":         {sameRegistry: true, downloads: 1, arrives: true},
		"a retry reads the source":        {fault: testkit.Matching("^PUT", 1, testkit.Reset), downloads: 2, uploads: 2, arrives: true},
		"half a layer is not stored":      {stopsEarly: true},
		"a damaged layer is not stored":   {damaged: true},
		"a failed upload spares the read": {fault: testkit.Matching("^PUT", -1, testkit.ServerError)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			from, to := testkit.NewRegistry(t), testkit.NewRegistry(t)
			proxy := testkit.NewProxy(t, to.Host)
			proxy.Inject(c.fault)
			destination := proxy.Host + "/to"
			if c.sameRegistry {
				destination = from.Host + "/to"
			}
			options := from.Options()
			if !c.arrives {
				options.Timeout = 2 * time.Second // retries pause for a share of this
			}
			stores := testkit.NewOpener(t, options)
			source, err := store.Find(t.Context(), stores, testkit.Ref(t, from.Put("from:v1", image.Bare())))
			testkit.Check(t, err)
			if c.damaged {
				from.Damage(layer.Digest, make([]byte, layer.Size))
			}
			targets, err := (&Destinations{Stores: stores}).Targets(t.Context(), []store.Ref{testkit.Ref(t, destination)})
			testkit.Check(t, err)

			relay := targets[0].Relay(t.Context(), source.Store)
			read, err := readLayer(t, relay, layer, c.stopsEarly)
			relay.Wait()
			if (err != nil) != c.damaged || !c.damaged && !c.stopsEarly && !bytes.Equal(read, packed) {
				t.Errorf("the gate read %d bytes: %v", len(read), err)
			}
			downloads, uploads := from.Count("^GET .*/blobs/"), from.Count("^PUT")+proxy.Count("^PUT")
			if c.arrives && (downloads != c.downloads || uploads != c.uploads) {
				t.Errorf("%d downloads and %d uploads, want %d and %d", downloads, uploads, c.downloads, c.uploads)
			}
			if err := targets[0].writer.Confirm(t.Context(), layer); (err == nil) != c.arrives {
				t.Errorf("at the destination: %v", err)
			}
		})
	}
}

func TestRelayDownloadsASmallBlobOnce(t *testing.T) {
	t.Parallel()
	from, to := testkit.NewRegistry(t), testkit.NewRegistry(t)
	image := testkit.Healthy("amd64")
	layer := store.Describe(testkit.Compress("", image.Layers[0].Tar()))
	stores := testkit.NewOpener(t, from.Options())
	source, err := store.Find(t.Context(), stores, testkit.Ref(t, from.Put("from:v1", image.Bare())))
	testkit.Check(t, err)
	targets, err := (&Destinations{Stores: stores}).Targets(t.Context(), []store.Ref{testkit.Ref(t, to.Host+"/to")})
	testkit.Check(t, err)

	relay := targets[0].Relay(t.Context(), source.Store)
	_, err = readLayer(t, relay, layer, false)
	testkit.Check(t, err)
	relay.Wait()
	testkit.Check(t, targets[0].writer.Confirm(t.Context(), layer))
	if downloads := from.Count("^GET .*/blobs/"); downloads != 1 {
		t.Errorf("%d downloads, want 1", downloads)
	}
}

func readLayer(t *testing.T, from store.Reader, layer v1.Descriptor, half bool) ([]byte, error) {
	blob, err := from.Blob(t.Context(), layer)
	testkit.Check(t, err)
	defer blob.Close()
	if half {
		return io.ReadAll(io.LimitReader(blob, layer.Size/2))
	}
	return io.ReadAll(blob)
}

func TestRelayIntoAnArchive(t *testing.T) {
	t.Parallel()
	source := &store.Memory{}
	layer := source.Add("application/octet-stream", make([]byte, minPiped))
	destinations := &Destinations{Stores: testkit.NewOpener(t)}
	defer destinations.Close()
	targets, err := destinations.Targets(t.Context(), []store.Ref{{Kind: store.OCIArchive, Repository: filepath.Join(t.TempDir(), "a.tar")}})
	testkit.Check(t, err)
	relay := targets[0].Relay(t.Context(), source)
	_, err = readLayer(t, relay, layer, false)
	testkit.Check(t, err)
	relay.Wait()
	_, err = readLayer(t, targets[0].writer, layer, false)
	testkit.Check(t, err)
}

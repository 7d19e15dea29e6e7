package verify_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/images/layer"
	"github.com/everyarch/everyarch/images/platform"
	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/opener"
	"github.com/everyarch/everyarch/images/verify"
	"github.com/everyarch/everyarch/internal/testkit"
)

func Example() {
	ctx := context.Background()
	stores, err := opener.New(opener.Options{Environment: os.Environ()})
	if err != nil {
		log.Fatal(err)
	}
	// Any reference will do, such as ghcr.io/acme/app:v1.
	ref, remove := exampleLayout(ctx, stores)
	defer remove()

	verifier := verify.New(layer.NewIndexer(nil))
	report := verifier.Ref(ctx, stores, ref, verify.Policy{Platforms: []platform.Platform{platform.Linux("arm64")}})
	report.Conclude(finding.Judgement{})

	fmt.Println("ok:", report.OK)
	for _, f := range report.Findings {
		fmt.Printf("%s: %s\n", f.Rule, f.Message)
	}
	// Output:
	// ok: false
	// wrong-arch: /app is a program for linux/amd64, in an image for linux/arm64
}

// exampleLayout writes an arm64 image that holds an amd64 program.
func exampleLayout(ctx context.Context, stores store.Opener) (ref store.Ref, remove func()) {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "example")
	check(err)
	broken := testkit.Healthy("amd64")
	broken.Platform = platform.Linux("arm64")
	ref = store.Ref{Kind: store.Layout, Repository: dir, Tag: "app"}
	check(store.Put(ctx, stores, ref, testkit.Index(broken)))
	return ref, func() { check(os.RemoveAll(dir)) }
}

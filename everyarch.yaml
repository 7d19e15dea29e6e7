images:
  - name: util
    dockerfile: Dockerfile.util
    go: [./cmd/cp, ./cmd/cpb, ./cmd/copy-content]
    contract: olm-util

  - name: opm
    dockerfile: Dockerfile.opm
    contract: olm-opm

  # The default base has CA certificates and a user that is not root.
  - name: everyarch
    go:
      - package: ./cmd/everyarch
        ldflags: -X github.com/everyarch/everyarch/internal/cli.stampedVersion={{.Version}}

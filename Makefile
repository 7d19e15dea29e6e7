# Works with GNU make 3.81, which macOS ships.

# Which images of everyarch.yaml to release, where to, and with which cosign key.
IMAGES ?= util
REGISTRY ?=
KEY ?=
TAG ?=
# More flags for everyarch, such as FLAGS=--keyless.
FLAGS ?=
# Which benchmarks to run.
BENCH ?= .

# The archives are named as images are: the highest tag at HEAD, else the commit, else dev.
git_tag = $(firstword $(shell git -c versionsort.suffix=- tag --points-at HEAD --sort=-v:refname 2>/dev/null))
git_commit = $(addprefix sha-,$(shell git rev-parse --verify --quiet --short=7 HEAD 2>/dev/null))
git_dirty = $(if $(shell git status --porcelain 2>/dev/null),-dirty)
DIST_VERSION ?= $(or $(git_tag),$(git_commit),dev)$(git_dirty)
DIST_PLATFORMS = linux/amd64,linux/arm64,linux/ppc64le,linux/s390x,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64

.PHONY: build release test e2e lint docs dist bench clean

build:
	go build -buildvcs=auto -o bin/everyarch ./cmd/everyarch

release: build
	bin/everyarch release $(IMAGES) $(if $(REGISTRY),--registry "$(REGISTRY)") $(if $(KEY),--key "$(KEY)") $(if $(TAG),--tag "$(TAG)") $(FLAGS)

test:
	go test ./...

e2e:
	go test -tags e2e -count=1 -timeout 30m ./e2e/...

# A shared cache replays another checkout's paths, which the exclusions do not match.
lint:
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/.lint-cache" golangci-lint run ./...
	go vet -tags e2e ./...

# Rewrites the pages that are generated from the code.
docs:
	go test ./internal/config ./internal/cli -run IsCurrent -update

bench:
	go test -tags e2e -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./internal/bench

dist: build
	DIST_VERSION="$(DIST_VERSION)" goreleaser release --snapshot --clean --timeout 2h
	bin/everyarch verify --assets dist/archives --platform $(DIST_PLATFORMS) --fail-on warning

clean:
	rm -rf bin dist

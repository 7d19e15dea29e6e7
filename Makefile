# Works with GNU make 3.81, which macOS ships.

# Which images of everyarch.yaml to release, where to, and with which cosign key.
IMAGES ?= util
REGISTRY ?=
KEY ?=
TAG ?=
# More flags for everyarch, such as FLAGS=--keyless.
FLAGS ?=

.PHONY: build release test e2e lint dist bench clean

build:
	go build -buildvcs=auto -o bin/everyarch ./cmd/everyarch

release: build
	bin/everyarch release $(IMAGES) $(if $(REGISTRY),--registry "$(REGISTRY)") $(if $(KEY),--key "$(KEY)") $(if $(TAG),--tag "$(TAG)") $(FLAGS)

test:
	go test ./...

e2e:
	go test -tags e2e -count=1 -timeout 30m ./e2e/...

lint:
	golangci-lint run ./...
	go vet -tags e2e ./...

clean:
	rm -rf bin dist

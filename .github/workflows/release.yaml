# Needs the secrets COSIGN_PRIVATE_KEY and COSIGN_PASSWORD, from `everyarch keygen`.
# Only the last job sees them, or may write anything.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency:
  group: release-${{ github.ref }}

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - run: make build
      - id: matrix
        run: |
          matrix=$(bin/everyarch matrix)
          echo "matrix=$matrix" >>"$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v7
        with:
          name: everyarch
          path: bin/everyarch
          if-no-files-found: error

  build:
    needs: plan
    strategy:
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - run: make build
      - name: Build and verify one platform
        env:
          IMAGES: ${{ matrix.images }}
          PLATFORM: ${{ matrix.platform }}
        run: |
          read -ra images <<<"$IMAGES"
          bin/everyarch build "${images[@]}" --platform "$PLATFORM"
      - uses: actions/upload-artifact@v7
        with:
          name: part-${{ matrix.slug }}
          path: dist/images
          if-no-files-found: error

  archives:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - uses: goreleaser/goreleaser-action@v7
        with:
          install-only: true
      - run: make dist DIST_VERSION="$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v7
        with:
          name: archives
          path: |
            dist/archives/*.tar.gz
            dist/archives/*.zip
            dist/archives/checksums.txt
          if-no-files-found: error

  publish:
    needs: [plan, build, archives]
    runs-on: ubuntu-24.04
    permissions:
      contents: write # the GitHub release
      packages: write # the images
    steps:
      # For everyarch.yaml, which says which platforms each image must have.
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          path: dist
      - uses: sigstore/cosign-installer@v4.0.0
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Merge, verify, sign and tag the images; sign the checksums
        env:
          REGISTRY: ${{ vars.REGISTRY || format('ghcr.io/{0}', github.repository_owner) }}
          COSIGN_PRIVATE_KEY: ${{ secrets.COSIGN_PRIVATE_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
        run: |
          key=env://COSIGN_PRIVATE_KEY
          # Artifacts lose their modes.
          chmod +x dist/everyarch/everyarch
          for image in util opm everyarch; do
            parts=()
            for part in dist/part-*; do parts+=("oci:$part:$image"); done
            dist/everyarch/everyarch publish "${parts[@]}" --key "$key" --to "${REGISTRY,,}/$image:${GITHUB_REF_NAME//+/_}"
          done
          cosign sign-blob --yes --key "$key" --use-signing-config=false --tlog-upload=false \
            --bundle dist/archives/checksums.txt.sigstore.json dist/archives/checksums.txt
      - name: Publish the archives
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --generate-notes)
          if [[ ${GITHUB_REF_NAME%%+*} == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dist/archives/*

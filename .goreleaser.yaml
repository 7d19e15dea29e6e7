# The archives of everyarch itself. `make dist` builds and checks them.
version: 2
project_name: everyarch
dist: dist/archives

builds:
  - main: ./cmd/everyarch
    env: [CGO_ENABLED=0]
    targets:
      - linux_amd64_v1
      - linux_arm64_v8.0
      - linux_ppc64le_power8
      - linux_s390x
      - darwin_amd64_v1
      - darwin_arm64_v8.0
      - windows_amd64_v1
      - windows_arm64_v8.0
    # As for images, so that both share the compiled packages. -w drops DWARF anyway.
    flags: [-trimpath, -buildvcs=auto, -gcflags=all=-dwarf=false]
    ldflags:
      - -s -w
      - -X github.com/everyarch/everyarch/internal/cli.stampedVersion={{ if .IsSnapshot }}{{ envOrDefault "DIST_VERSION" "" }}{{ else }}{{ .Tag }}{{ end }}
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - name_template: "{{ .ProjectName }}_{{ if .IsSnapshot }}{{ .Version }}{{ else }}{{ .Tag }}{{ end }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    # The same modes, owners and times on every host.
    builds_info: &program
      mode: 0755
      owner: root
      group: root
      mtime: "{{ .CommitDate }}"
    files:
      - src: LICENSE
        info: &text
          <<: *program
          mode: 0644
      - src: README*
        info: *text

checksum:
  name_template: checksums.txt

# `make dist` builds a snapshot, which needs no tag, remote or token, and gives it git's version.
snapshot:
  version_template: '{{ envOrDefault "DIST_VERSION" "dev" }}'

changelog:
  disable: true

# The release workflow signs the checksums and uploads the archives.
release:
  disable: true

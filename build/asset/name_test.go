package asset

import (
	"testing"

	"github.com/everyarch/everyarch/images/platform"
)

func TestNamesGiveTheirProductAndPlatforms(t *testing.T) {
	t.Parallel()
	for name, want := range map[string][2]string{
		"kustomize_v5.8.2_linux_s390x.tar.gz":               {"kustomize_v5.8.2", "linux/s390x"},
		"ko_0.19.1_Darwin_x86_64.tar.gz":                    {"ko_0.19.1", "darwin/amd64"},
		"app_Linux_x86_64_v3.tar.gz":                        {"app", "linux/amd64/v3"},
		"app_linux_amd64v2.tar.gz":                          {"app", "linux/amd64/v2"},
		"app_linux_amd64_v1.2.3.tar.gz":                     {"app", "linux/amd64"},
		"app-linux-amd64-v2.0.0":                            {"app", "linux/amd64"},
		"app_linux_amd64_v1/app":                            {"app", "linux/amd64"},
		"helm-v3.19.0-linux-ppc64le.tar.gz":                 {"helm-v3.19.0", "linux/ppc64le"},
		"app-linux-ppc64.tgz":                               {"app", "linux/ppc64"},
		"go1.26.8.windows-arm64.zip":                        {"go1.26.8", "windows/arm64"},
		"rg-14.1.1-aarch64-unknown-linux-gnu.tar.gz":        {"rg-14.1.1", "linux/arm64"},
		"rg-14.1.1-powerpc64le-unknown-linux-musl.tar.xz":   {"rg-14.1.1", "linux/ppc64le"},
		"rg-14.1.1-x86_64-apple-darwin.tar.gz":              {"rg-14.1.1", "darwin/amd64"},
		"rg-14.1.1-i686-pc-windows-msvc.zip":                {"rg-14.1.1", "windows/386"},
		"rg-armv7-unknown-linux-gnueabihf.tar.gz":           {"rg", "linux/arm/v7"},
		"rg-aarch64-linux-android.tar.gz":                   {"rg", "android/arm64"},
		"node-v22.1.0-win-x64.zip":                          {"node-v22.1.0", "windows/amd64"},
		"protoc-31.0-linux-aarch_64.zip":                    {"protoc-31.0", "linux/arm64"},
		"protoc-31.0-linux-ppcle_64.zip":                    {"protoc-31.0", "linux/ppc64le"},
		"protoc-31.0-linux-s390_64.zip":                     {"protoc-31.0", "linux/s390x"},
		"protoc-31.0-linux-x86_32.zip":                      {"protoc-31.0", "linux/386"},
		"protoc-31.0-osx-universal_binary.zip":              {"protoc-31.0", "darwin/amd64, darwin/arm64"},
		"protoc-31.0-win64.zip":                             {"protoc-31.0", "windows/amd64"},
		"trivy_0.60.0_Linux-64bit.tar.gz":                   {"trivy_0.60.0", "linux/amd64"},
		"trivy_0.60.0_macOS-ARM64.tar.gz":                   {"trivy_0.60.0", "darwin/arm64"},
		"app_1.0.0_darwin_all.tar.gz":                       {"app_1.0.0", "darwin/amd64, darwin/arm64"},
		"app-universal-apple-darwin.tar.gz":                 {"app", "darwin/amd64, darwin/arm64"},
		"app_linux_armv6.tar.gz":                            {"app", "linux/arm/v6"},
		"app_linux_arm_6/app":                               {"app", "linux/arm/v6"},
		"buildx-v0.28.0.linux-arm-v6":                       {"buildx-v0.28.0", "linux/arm/v6"},
		"app-linux-arm-v6.1.0.tar.gz":                       {"app", "linux/arm/v7"},
		"arm-tools_1.0.386_linux_s390x.zip":                 {"arm-tools_1.0.386", "linux/s390x"},
		"app-linux-amd64-1.0.386.tar.gz":                    {"app", "linux/amd64"},
		"app-x86_64.AppImage":                               {"app", "linux/amd64"},
		"app-arm64.exe":                                     {"app", "windows/arm64"},
		"runc.ppc64le":                                      {"runc", "linux/ppc64le"},
		"bin/linux/arm64/kubectl":                           {"bin", "linux/arm64"},
		"app-macos.zip":                                     {"app", ""},
		"app-1.0.0-source.tar.gz":                           {"app-1.0.0-source.tar.gz", ""},
		"darwinism-charm-alarm64.tar.gz":                    {"darwinism-charm-alarm64.tar.gz", ""},
		"app_0.0.0-SNAPSHOT-386a1b2_freebsd_amd64.tar.gz":   {"app_0.0.0-SNAPSHOT-386a1b2", "freebsd/amd64"},
		"windows-exporter-bridge_2.0_linux_riscv64.tar.zst": {"windows-exporter-bridge_2.0", "linux/riscv64"},
	} {
		parsed := ParseName(name)
		if got := [2]string{parsed.Product, platform.Join(parsed.Platforms())}; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestKindsTellAssetsFromWhatLiesBesideThem(t *testing.T) {
	t.Parallel()
	for want, names := range map[Kind][]string{
		Archive: {"a_linux_amd64.tar.gz", "a.TGZ", "a.zip", "a-linux-amd64.gz", "a_1.2.3.xz"},
		Bare:    {"a_1.2.3_linux_amd64", "a-linux-amd64-v1.2.3", "a.exe", "runc.arm64", "a.linux", "a.linux-arm64", "a.x86_64"},
		Package: {"a_amd64.deb", "a.x86_64.rpm", "a_windows_amd64.7z"},
		Other:   {"a_linux_amd64.tar.gz.sig", "a_linux_amd64.spdx.json.gz", "a_linux_amd64.sha256", "a.js"},
	} {
		for _, name := range names {
			if got := KindOf(name); got != want {
				t.Errorf("%s: kind %d, want %d", name, got, want)
			}
		}
	}
}

func FuzzParseName(f *testing.F) {
	f.Add("app_1.0.386_Linux_x86_64_v3.tar.gz")
	f.Fuzz(func(t *testing.T, text string) {
		if name := ParseName(text); len(name.Product) > len(text) || name.OS == "" && name.Platforms() != nil {
			t.Errorf("%q gave %+v", text, name)
		}
	})
}

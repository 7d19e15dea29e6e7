package cli

import (
	"testing"

	"github.com/everyarch/everyarch/internal/config"
	"github.com/everyarch/everyarch/internal/testkit"
)

func TestAForeignProgramFailsBothTheAssetsAndTheToolsCheck(t *testing.T) {
	t.Parallel()
	const prefix = "v3.8.7/kustomize_v3.8.7_"
	assets := testkit.AssetsFor(t, "kustomize", prefix+"OS_ARCH.tar.gz", "linux/amd64", "linux/arm64", "linux/ppc64le")
	assets[prefix+"linux_s390x.tar.gz"] = assets[prefix+"linux_amd64.tar.gz"]
	shell := toolProject(t, testkit.ServeAssets(t, assets.WithSums("v3.8.7/checksums.txt")).URL, "")
	for name, content := range assets {
		shell.Write(name, string(content))
	}
	for _, command := range [][]string{{"verify", "--assets", "v3.8.7"}, {"tools", "check"}, {"tools", "install"}} {
		out := shell.Want(1, "everyarch", append(command, "--platform", "linux/s390x")...).Stdout
		testkit.Contains(t, out, "wrong-arch", "kustomize_v3.8.7_linux_s390x.tar.gz", "a program for linux/amd64")
		shell.Want(0, "everyarch", append(command, "--platform", "linux/arm64")...)
	}
	shell.Write(config.FileName, "platforms: [linux/arm64]\n")
	shell.Want(1, "everyarch", "verify", "--assets", "v3.8.7")
}

func TestAssetsNeedTheDefaultPlatformsAndADirectory(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	shell.Write("dist/app_linux_amd64", string(testkit.Static("amd64")))
	testkit.Contains(t, shell.Want(1, "everyarch", "verify", "--assets", "dist").Stdout, "platform-missing", "linux/s390x", "no checksums file")
	shell.Want(0, "everyarch", "verify", "--assets", "dist", "--platform", "amd64")
	shell.Want(1, "everyarch", "verify", "--assets", "dist", "--platform", "amd64", "--fail-on", "warning")
	testkit.Contains(t, shell.Want(2, "everyarch", "verify", "--assets", "absent").Stderr, "absent")
	testkit.Contains(t, shell.Want(2, "everyarch", "verify", "--assets", "dist", "--public-key", "key.pub").Stderr, "is for images")
}

package testkit

// OpmTree is what built.Platform.Tree says of the opm image.
var OpmTree = []string{
	"/bin 755 0:0", "/bin/grpc_health_probe 755 0:0", "/bin/opm 755 0:0", "/etc 755 0:0", "/etc/nsswitch.conf 644 0:0",
	"/etc/ssl 755 0:0", "/etc/ssl/certs 755 0:0", "/etc/ssl/certs/ca-certificates.crt 644 0:0", "/tmp 1777 0:0",
}

// UpstreamOpm returns a stand-in with the layout of the published opm image, busybox included.
func UpstreamOpm(arch string) Image {
	image := StaticBase(arch)
	image.Layers = append(image.Layers, Layer{Dir("/busybox"), File("/busybox/sh", Static("amd64")), Dir("/bin"), File("/bin/opm", Static(arch))})
	return image
}

// UpstreamProbe returns a stand-in with the layout of the published grpc-health-probe image, which ko builds.
func UpstreamProbe(arch string) Image {
	image := StaticBase(arch)
	image.Layers = append(image.Layers, Layer{Dir("/ko-app"), File("/ko-app/grpc-health-probe", Static(arch)).WithMode(0o555)})
	return image
}

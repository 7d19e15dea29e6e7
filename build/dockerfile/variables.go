package dockerfile

import (
	"cmp"
	"maps"
	"runtime"
	"slices"

	"github.com/everyarch/everyarch/images/platform"
)

// variables are what $NAME expands from.
type variables map[string]string

func (v variables) Get(name string) (string, bool) {
	value, ok := v[name]
	return value, ok
}

func (v variables) Keys() []string { return slices.Collect(maps.Keys(v)) }

// automaticArgs are set before the first line. The builder is Linux on every host, as Docker's is.
func automaticArgs(target platform.Platform, stage string, overrides map[string]string) variables {
	args := variables{"TARGETSTAGE": cmp.Or(stage, "default")}
	for prefix, p := range map[string]platform.Platform{"BUILD": platform.Linux(runtime.GOARCH), "TARGET": target} {
		args[prefix+"PLATFORM"] = p.String()
		args[prefix+"OS"] = p.OS
		args[prefix+"OSVERSION"] = ""
		args[prefix+"ARCH"] = p.Arch
		args[prefix+"VARIANT"] = p.Variant
	}
	for name := range args {
		if value, ok := overrides[name]; ok {
			args[name] = value
		}
	}
	return args
}

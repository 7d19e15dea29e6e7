package olm

import (
	"cmp"
	"fmt"

	"github.com/everyarch/everyarch/deploy/manifest"
	"github.com/everyarch/everyarch/images/finding"
)

// setting is a value with where it comes from.
type setting struct {
	value, from string
	node        *manifest.Node
}

// operatorNamespace returns the global catalog namespace as catalog-operator sees it.
func (i *Install) operatorNamespace() setting {
	if variable, _ := i.operator.Lookup(namespaceVariable); variable.Value != "" {
		return setting{variable.Value, namespaceVariable, cmp.Or(variable.Node, i.operator.Node)}
	}
	return i.flagNamespace()
}

func (i *Install) flagNamespace() setting {
	if given := findFlag(i.operator, namespaceFlag); given != nil {
		return setting{given.value, "--" + namespaceFlag, given.node}
	}
	if i.before("v0.19") || i.Version == "v0.19.0" {
		return setting{"openshift-operator-lifecycle-manager", "its default", i.operator.Node}
	}
	return setting{"olm", "its default", i.operator.Node}
}

func (i *Install) serverNamespace() setting {
	if given := findFlag(i.packageServer, globalNamespaceFlag); given != nil {
		return setting{given.value, "--" + globalNamespaceFlag, given.node}
	}
	return setting{"", "its default", i.packageServer.Node}
}

func (i *Install) checkNamespaces() []finding.Finding {
	if i.packageServer == nil {
		return nil
	}
	operator, server := i.operatorNamespace(), i.serverNamespace()
	source := operator.node.Source()
	f := finding.Finding{
		Severity: finding.Error, Rule: finding.OLMNamespace, Source: &source,
		Message: fmt.Sprintf("catalog-operator takes global catalogs from namespace %q (%s), and packageserver from %q (%s), so packages are listed from one and installed from the other",
			operator.value, operator.from, server.value, server.from),
		Hint: fmt.Sprintf("run `everyarch olm configure -f %s --catalog-namespace %s -w`", fileOf(source), operator.value),
	}
	switch {
	case operator.value == server.value:
		return nil
	case manifest.IsUnknown(operator.value + server.value):
		f.Severity, f.Hint = finding.Warning, "set both with `everyarch olm configure --catalog-namespace`"
		f.Message = fmt.Sprintf("catalog-operator's catalog namespace is %s and packageserver's is %s; only the cluster knows whether they are the same",
			manifest.Spell(operator.value), manifest.Spell(server.value))
	}
	return []finding.Finding{f}
}

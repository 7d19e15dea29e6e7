package manifest

import (
	"regexp"
	"slices"
	"strings"
)

// Variable is one of a container's environment.
type Variable struct {
	Name, Value string
	// Node is its entry in the container's env, if it has one.
	Node *Node
}

// unknownPrefix starts the marker of a value that only the cluster knows, such as a Secret's.
const unknownPrefix = "${RUNTIME_VALUE_OF_"

// Unknown returns the text that stands for the value of a variable until run time.
func Unknown(name string) string { return unknownPrefix + notWord.ReplaceAllString(name, "_") + "}" }

// IsUnknown reports whether text depends on a value that the manifests do not give.
func IsUnknown(text string) bool { return strings.Contains(text, unknownPrefix) }

// Spell returns text for a message, with each unknown value as $(NAME).
func Spell(text string) string { return unknownValue.ReplaceAllString(text, "$$($1)") }

// Mask returns text with each unknown value replaced by mask.
func Mask(text, mask string) string { return unknownValue.ReplaceAllLiteralString(text, mask) }

// maxExpansion is the kernel's limit on one argument. It also stops variables that double each other.
const maxExpansion = 128 << 10

var (
	notWord           = regexp.MustCompile(`\W`)
	unknownValue      = regexp.MustCompile(regexp.QuoteMeta(unknownPrefix) + `(\w*)\}`)
	variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
	variableName      = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
	// parameter matches Argo's {{inputs.parameters.x}} and Tekton's $(params.x).
	parameter = regexp.MustCompile(`\{\{[^}]*\}\}|\$\([a-z]+[.\[][^)]*\)`)
	// serviceVariable matches what the kubelet adds for each Service.
	serviceVariable = regexp.MustCompile(`_(SERVICE_HOST|PORT)(_|$)`)
)

type environment struct {
	variables []Variable
	values    map[string]string
	// open means that envFrom brings in variables that the manifests do not list.
	open bool
	// inWorkflow means that parameters are filled in first.
	inWorkflow bool
}

// Lookup returns the variable that decides a name's value.
func (c *Container) Lookup(name string) (Variable, bool) {
	for _, variable := range slices.Backward(c.Env) {
		if variable.Name == name {
			return variable, true
		}
	}
	return Variable{}, false
}

func (inv *Inventory) readEnvironment(object, container *Node) *environment {
	env := &environment{values: map[string]string{}, inWorkflow: inGroup(object, workflowGroups)}
	namespace := object.Text("metadata", "namespace")
	data := func(reference *Node) *Node {
		return inv.configMaps[namespaced{namespace, reference.Text("name")}].Get("data")
	}
	for _, from := range container.Items("envFrom") {
		found := data(from.Get("configMapRef"))
		env.open = env.open || found == nil
		for _, pair := range found.Pairs() {
			env.set(Variable{Name: from.Text("prefix") + pair.Key, Value: pair.Value.text})
		}
	}
	for _, entry := range container.Items("env") {
		variable := Variable{Name: entry.Text("name"), Value: env.expand(entry.Text("value")), Node: entry}
		if from := entry.Get("valueFrom"); !from.isNull() && variable.Value == "" {
			key := from.Get("configMapKeyRef")
			switch value := data(key).Get(key.Text("key")); {
			case value != nil:
				variable.Value = value.text
			case from.Text("fieldRef", "fieldPath") == "metadata.namespace" && namespace != "":
				variable.Value = namespace
			default:
				variable.Value = Unknown(variable.Name)
			}
		}
		env.set(variable)
	}
	return env
}

func (e *environment) set(variable Variable) {
	e.variables = append(e.variables, variable)
	e.values[variable.Name] = variable.Value
}

// expand follows the kubelet: $(NAME) is a variable of the manifest, never of the image; one that
// is not set stays as it is; and $$ is $.
func (e *environment) expand(text string) string {
	if e.inWorkflow {
		text = parameter.ReplaceAllLiteralString(text, Unknown("parameter"))
	}
	if !strings.Contains(text, "$") {
		return text
	}
	added := 0
	return variableReference.ReplaceAllStringFunc(text, func(reference string) string {
		if reference == "$$" {
			return "$"
		}
		name := reference[len("$(") : len(reference)-len(")")]
		value, set := e.values[name]
		added += len(value)
		switch {
		case set && added <= maxExpansion:
			return value
		case set, variableName.MatchString(name) && (e.open || serviceVariable.MatchString(name)):
			return Unknown(name)
		}
		return reference
	})
}

func (e *environment) expandAll(texts []string) []string {
	for i, text := range texts {
		texts[i] = e.expand(text)
	}
	return texts
}

package report

import (
	"os"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/everyarch/everyarch/images/finding"
	"github.com/everyarch/everyarch/internal/testkit"
)

// validate checks JSON against the published schema, closed so that an undescribed field fails.
func validate(t *testing.T, text string) error {
	published, err := os.ReadFile("../../docs/schema/report.schema.json")
	testkit.Check(t, err)
	closed := strings.ReplaceAll(string(published), `"type": "object",`, `"type": "object", "additionalProperties": false,`)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(closed))
	testkit.Check(t, err)
	compiler := jsonschema.NewCompiler()
	testkit.Check(t, compiler.AddResource("report.json", document))
	instance, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	testkit.Check(t, err)
	return compiler.MustCompile("report.json").Validate(instance)
}

func TestSchemaDescribesEveryField(t *testing.T) {
	testkit.Check(t, validate(t, render(t, formats["json"], finding.Report{}, Options{})))
	full := render(t, formats["json"], sample(), Options{})
	testkit.Check(t, validate(t, full))
	for right, wrong := range map[string]string{`"ok": false`: `"ok": true`, `"hint"`: `"tip"`, `"missing"`: `"gone"`, `"sha256:`: `"`} {
		if validate(t, strings.Replace(full, right, wrong, 1)) == nil {
			t.Errorf("%s for %s passes", wrong, right)
		}
	}
}

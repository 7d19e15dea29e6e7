package finding

import (
	"encoding/json"
	"testing"

	"github.com/everyarch/everyarch/images/platform"
)

func TestConclude(t *testing.T) {
	arm64 := platform.Linux("arm64")
	ignore := func(image, path string) Judgement {
		return Judgement{FailOn: Warning, Ignore: []Ignore{{Rule: PageSize, Image: image, Path: path, Reason: "known"}}}
	}
	for name, c := range map[string]struct {
		judgement Judgement
		ok        bool
	}{
		"warnings pass":      {Judgement{}, true},
		"strict":             {Judgement{FailOn: Warning}, false},
		"any tag":            {ignore("example.org:5000/a/b", ""), true},
		"pattern":            {ignore("*/b:v?", "/opt/*"), true},
		"the link's target":  {ignore("", "/real"), true},
		"another repository": {ignore("example.org:5000/a", ""), false},
		"only the host":      {ignore("example.org", ""), false},
		"another path":       {ignore("", "/opt"), false},
	} {
		const ref = "example.org:5000/a/b:v1"
		r := Report{
			Images:   []Image{{Ref: ref, Platforms: []Verdict{{Platform: arm64, Status: StatusOK}}}},
			Findings: []Finding{{Severity: Warning, Rule: PageSize, Image: ref, Platform: arm64, Path: "/opt/x/app", Chain: []string{"/opt/x/app", "/real"}}},
		}
		if r.Conclude(c.judgement); r.OK != c.ok || (r.Images[0].Platforms[0].Status == StatusOK) != c.ok {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}

func TestAnUnreadImageFailsWithEmptyLists(t *testing.T) {
	r := Report{Images: []Image{{Ref: "a", Error: "timeout"}}}
	r.Conclude(Judgement{})
	const want = `{"schemaVersion":1,"ok":false,"images":[{"ref":"a","platforms":[],"error":"timeout"}],"findings":[]}`
	if got, err := json.Marshal(r); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

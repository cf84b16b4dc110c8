package parity

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"modelwright.dev/modelwright/test/cluster"
	"modelwright.dev/modelwright/test/rig"
)

// deliberate recognises the differences that docs/compatibility.md lists, by the names that it gives them.
var deliberate = map[string]func(rig.Difference) bool{
	"metrics-objects": matching(`/(svc|monitor)/.*-metrics :|/telemetry/|/isvc/\S+ \.(Metrics|Telemetry)Ready`),
}

// matching is tried against a difference's text: "namespace/kind/name path: KServe's | ours".
func matching(pattern string) func(rig.Difference) bool {
	compiled := regexp.MustCompile(pattern)
	return func(d rig.Difference) bool { return compiled.MatchString(d.String()) }
}

// ledger counts how often each deliberate difference was met.
type ledger struct {
	counts map[string]int
}

func newLedger(t *testing.T) *ledger {
	manual, err := os.ReadFile(filepath.Join(cluster.Root(), "docs", "compatibility.md"))
	rig.Must(t, err)
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\|").FindAllSubmatch(manual, -1) {
		if listed = append(listed, string(row[1])); deliberate[string(row[1])] == nil {
			t.Errorf("docs/compatibility.md lists %s, which this test does not know", row[1])
		}
	}
	for name := range deliberate {
		if !slices.Contains(listed, name) {
			t.Errorf("docs/compatibility.md does not list %s", name)
		}
	}
	return &ledger{counts: map[string]int{}}
}

func (l *ledger) account(t *testing.T, differences []rig.Difference) {
	for _, d := range differences {
		known := false
		for name, matches := range deliberate {
			if matches(d) {
				l.counts[name]++
				known = true
			}
		}
		if !known {
			t.Error("Not listed: ", d)
		}
	}
}

func (l *ledger) expectAllSeen(t *testing.T) {
	t.Log("Deliberate differences met: ", l.counts)
	for name := range deliberate {
		if l.counts[name] == 0 {
			t.Errorf("%s is listed, but never occurs", name)
		}
	}
}

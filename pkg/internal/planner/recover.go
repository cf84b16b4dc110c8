package planner

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"modelwright.dev/modelwright/pkg/internal/child"
)

// Recover brings the records of workloads up to date with what has been written since they were saved. That is our own
// write, if a crash or a refusal lost the status after it, or KServe's, if it has had the parent back for a while.
func (s *State) Recover(graph *Graph) {
	for i := range graph.Children {
		c := &graph.Children[i]
		id := IDOf(c.Object)
		live := s.Live(id)
		if live == nil || !s.Kinds.Of(id.Type).IsWorkload() {
			continue
		}
		if wroteAt := kserveWroteAt(live); wroteAt != "" {
			s.recoverFromKServe(c, wroteAt)
		} else {
			s.recoverFromStamp(c)
		}
	}
}

// recoverFromKServe forgets a template that KServe has replaced, so that KServe's is held like any that we inherit.
func (s *State) recoverFromKServe(c *Child, wroteAt string) {
	id := IDOf(c.Object)
	record := s.Record(id)
	alreadyRecorded := wroteAt == record.KServeWrote
	nothingToForget := record.Template == ""
	if alreadyRecorded || nothingToForget {
		return
	}
	if s.hashLiveTemplate(c) != record.LiveTemplate {
		s.Records[s.Describe(id)] = child.Record{Keys: record.Keys, Usage: record.Usage}
	}
}

// recoverFromStamp records a write of ours that only the workload's stamp remembers.
func (s *State) recoverFromStamp(c *Child) {
	id := IDOf(c.Object)
	record := s.Record(id)
	stamp := s.Children[id].stamp()
	if stamp.Serial <= record.Serial {
		return
	}
	stamp.Trial = stampedTrial(stamp, record)
	if c.Template.Revisions != nil && record.LiveTemplate != unknown {
		record.History = record.After(record.LiveTemplate)
	}
	record.Rollback = nil
	record.TemplateRecord = stamp
	record.LiveTemplate = unknown
	weWroteLast := child.LastTemplateWriter(s.Live(id)) == nil
	if weWroteLast {
		record.LiveTemplate = s.hashLiveTemplate(c)
	}
	s.Records[s.Describe(id)] = record
}

func (s *State) hashLiveTemplate(c *Child) string {
	id := IDOf(c.Object)
	_, actual := s.Children[id].hashes(s.Kinds.Of(id.Type), c.Object)
	return actual.Template
}

// unknown is recorded for a template that someone has changed since our write. It matches no hash, so that counts as drift.
const unknown = "?"

// kserveWroteAt returns when KServe's manager wrote a workload's template, or "" if it was not the last to do so.
func kserveWroteAt(workload child.Object) string {
	last := child.LastTemplateWriter(workload)
	if last == nil || last.Manager != child.KServeManager {
		return ""
	}
	return ptr.Deref(last.Time, metav1.Time{}).UTC().Format(time.RFC3339)
}

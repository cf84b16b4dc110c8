package planner

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"modelwright.dev/modelwright/pkg/internal/analysis/judge"
	"modelwright.dev/modelwright/pkg/internal/child"
	"modelwright.dev/modelwright/pkg/internal/workload"
)

// Revisions is set for a Deployment that can go back to an earlier template.
// It holds what the planner needs to put a template on trial, and to roll it back.
type Revisions struct {
	// JudgeEdits and JudgeWaves say which new templates go on trial.
	JudgeEdits, JudgeWaves bool
	// Policy is what pods need to count as proven.
	Policy judge.Policy
	// Baselines has what the pods of a template have answered, by its hash. It is nil for pods that could not be read.
	Baselines map[string]*judge.Counts
	// ReplicaSets are those that the Deployment controls. They are read only while it has to be given an earlier template.
	ReplicaSets []appsv1.ReplicaSet
	// Retry hashes the retry annotation.
	Retry string
}

// HashOf returns what a record's LiveTemplate would be if the Deployment had a ReplicaSet's template.
func (s *State) HashOf(set *appsv1.ReplicaSet, want child.Object) string {
	return child.KindOf[*appsv1.Deployment](s.Kinds).HashLive(withTemplateOf(set), want).Template
}

// BuildsAsRecorded reports whether want has the template that its record was made of, and no change of that is held.
func (s *State) BuildsAsRecorded(want child.Object) bool {
	id := IDOf(want)
	record := s.Record(id)
	live := s.Live(id)
	if live == nil || record.HeldAt != 0 {
		return false
	}
	isRecorded := func(obj child.Object) bool { return s.Kinds.Of(id.Type).HashWanted(obj).Template == record.Template }
	// After a rollback the live template may have another release's bookkeeping than the recorded one, so both are tried.
	return isRecorded(want) || isRecorded(workload.WithBookkeepingOf(want, live))
}

// withTemplateOf returns a Deployment with a ReplicaSet's template, less the label that the Deployment controller has added.
func withTemplateOf(set *appsv1.ReplicaSet) *appsv1.Deployment {
	template := set.Spec.Template
	template.Labels = maps.Clone(template.Labels)
	delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: template}}
}

// noticeUndo brings the record up to date with `kubectl rollout undo`. Only hashes that we recorded count:
// whoever can write the Deployment can forge its stamp.
func (s *subject) noticeUndo(want child.Object, facts templateFacts) {
	_, actual := s.hashes(s.kind, want)
	back := s.record.Rollback
	reachedRollback := back != nil && actual.Template == back.To
	undoneByHand := facts.drifted && slices.Contains(s.record.Earlier, actual.Template)
	rollbackUndone := back != nil && back.Done && !facts.drifted
	switch {
	case reachedRollback:
		done := *back
		done.Done = true
		s.record.Rollback = &done
	case undoneByHand:
		s.record.Rollback = &child.Rollback{
			To:     actual.Template,
			Done:   true,
			ByHand: true,
			Blames: facts.wave.HaltedOn,
			Retry:  s.child.Template.Revisions.Retry,
		}
	case rollbackUndone:
		// Whoever undoes a rollback overrules a failure, while a trial that had no verdict goes on.
		s.record.Rollback = nil
		if s.record.Trial.Is(child.Failed) {
			s.record.Trial = nil
		}
	}
}

// staysBack reports whether a rollback keeps out the template that we have built.
func (s *subject) staysBack(facts templateFacts) bool {
	back := s.record.Rollback
	if !back.Holds(facts.inputs.Sources) || facts.edited() {
		return false
	}
	// An undo brings back the stamp too. If we build that very template again, there is nothing left to keep out.
	specFollowedUndo := back.ByHand && facts.desiredChanged() && s.stamp().Template == facts.template
	return !specFollowedUndo
}

// planRollback keeps the earlier template, and puts it back where the Deployment has another.
// It reports false if the child can be planned no further.
func (s *subject) planRollback(want child.Object, facts templateFacts) (templatePlan, bool) {
	kept := s.keepOutdatedTemplate(facts)
	s.holdBack(Step{Object: want, Drift: true, RolledBack: true})
	_, actual := s.hashes(s.kind, want)
	if actual.Template == s.record.Rollback.To {
		return kept, true
	}
	sets := s.child.Template.Revisions.ReplicaSets
	at := slices.IndexFunc(sets, func(set appsv1.ReplicaSet) bool { return s.HashOf(&set, want) == s.record.Rollback.To })
	if at < 0 {
		// The ReplicaSets have not been read yet, or none has that template any more.
		return kept, true
	}
	s.restore(want, withTemplateOf(&sets[at]), kept)
	return kept, false
}

// restore sends the desired Deployment with an earlier template in place of its own.
func (s *subject) restore(want, earlier child.Object, kept templatePlan) {
	meta, _ := s.mergeMeta(want)
	// The Deployment controller would copy our stamp over the earlier ReplicaSet's own.
	delete(meta.Annotations, child.StampAnnotation)
	if !hasOwnChangeCause(want) {
		metav1.SetMetaDataAnnotation(&meta, workload.ChangeCauseAnnotation, workload.ChangeCause("Rolled back", s.Object, earlier))
	}
	sent := s.kind.WithTemplateOf(want, earlier)
	wanted := s.kind.HashWanted(sent)
	step := s.updateStep(sent, meta, wanted)
	step.settle = func() child.Record {
		// A policy may have changed the template on its way in.
		_, actual := s.hashes(s.kind, want)
		back := *s.record.Rollback
		back.To = actual.Template
		back.Done = true
		record := s.settled(want, wanted, kept.record())
		record.Rollback = &back
		return record
	}
	s.send(step)
}

// changeCause returns what `kubectl rollout history` is to say of a template's write, or "" to leave the annotation as it is.
func (s *subject) changeCause(want child.Object, why cause) string {
	if s.child.Template.Revisions == nil || hasOwnChangeCause(want) {
		return ""
	}
	if s.Object == nil {
		return workload.ChangeCause("Created", nil, want)
	}
	if s.rewritesRecorded(want) {
		// An undo brings another revision's annotations, which the Deployment controller would copy to ours.
		repairsUndo := why == causeDrift && s.stamp().Template != s.record.Template
		if repairsUndo {
			return workload.ChangeCause("Repaired", s.Object, want)
		}
		return ""
	}
	if why == causeEdit {
		return workload.ChangeCause("Edited", s.Object, want)
	}
	newSources := s.inputs().Sources.Without(s.record.Sources).List()
	if len(newSources) > 0 {
		return workload.ChangeCause(newSources[0].Name()+" changed", s.Object, want)
	}
	return workload.ChangeCause("Rebuilt", s.Object, want)
}

// hasOwnChangeCause reports whether the user has written the entry for `kubectl rollout history`.
func hasOwnChangeCause(want child.Object) bool {
	return metav1.HasAnnotation(*child.MetaOf(want), workload.ChangeCauseAnnotation)
}

// rewritesRecorded reports whether a write would send the template that the workload is meant to run already.
func (s *subject) rewritesRecorded(want child.Object) bool {
	runsRecorded := s.record.Rollback == nil && s.record.HeldAt == 0
	return runsRecorded && s.hashBuilt(want) == s.record.Template
}

// historyAfter returns the history that goes with the record of a template.
func (s *subject) historyAfter(template child.TemplateRecord) child.History {
	if s.child.Template.Revisions == nil {
		return child.History{}
	}
	history := s.record.History
	replaced := template.LiveTemplate != s.record.LiveTemplate
	if replaced && s.record.LiveTemplate != unknown {
		return history.After(s.record.LiveTemplate)
	}
	writtenAgain := template.Serial != s.record.Serial
	if writtenAgain {
		history.Rollback = nil
	}
	return history
}

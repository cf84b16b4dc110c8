package planner

import (
	"cmp"

	"modelwright.dev/modelwright/pkg/internal/child"
	"modelwright.dev/modelwright/pkg/internal/failure"
	"modelwright.dev/modelwright/pkg/internal/workload"
)

// templatePlan is what a write does about a workload's pod template.
type templatePlan struct {
	// keepsLive means that the write sends the live template back, and so restarts no pod.
	keepsLive bool
	// stamp and changeCause are annotations that are set on the workload along with a new template.
	stamp, changeCause string
	// record returns the template's record. It is a function because it hashes the object that the server stores.
	record func() child.TemplateRecord
}

// planTemplate carries out the policy's verdict. It reports false if the child can be planned no further.
func (s *subject) planTemplate(want child.Object) (templatePlan, bool) {
	if !s.kind.IsWorkload() {
		return s.writeDesiredTemplate(want, causeNone, nil), true
	}
	facts := s.templateFacts(want)
	if s.child.Template.Revisions != nil {
		s.noticeUndo(want, facts)
		facts.lifted = s.record.Rollback != nil && s.record.Rollback.Lifted
		if s.staysBack(facts) {
			return s.planRollback(want, facts)
		}
	}
	switch facts.verdict() {
	case holdWhileFrozen:
		s.holdBack(Step{Object: want, Drift: facts.drifted})
		return s.keepOutdatedTemplate(facts), true
	case holdUntilWave:
		kept := s.keepOutdatedTemplate(facts)
		decided := s.holdForWave(want, facts)
		return kept, decided
	case holdUntilCause:
		return s.planHeld(want, facts)
	case change:
		return s.planChange(want, facts)
	}
	return s.acceptLiveTemplate(want, 0), true
}

// planHeld plans a workload whose template may differ from ours, though no cause lets its pods restart.
func (s *subject) planHeld(want child.Object, facts templateFacts) (templatePlan, bool) {
	differs, known := s.differsFromLive(workload.WithBookkeepingOf(want, s.Object))
	released := facts.wave.ReleaseHeld && !facts.frozen
	held := s.acceptLiveTemplate(want, max(facts.generation, 1))
	switch {
	case !known:
		s.outdated = true
		return held, false
	case !differs:
		return s.acceptLiveTemplate(want, 0), true
	case !released:
		s.holdBack(Step{Object: want})
		return held, true
	case facts.wave.Wait:
		decided := s.holdForWave(want, facts)
		return held, decided
	}
	return s.planChange(want, facts)
}

// planChange plans a workload whose template may change, as soon as nothing else makes it wait.
func (s *subject) planChange(want child.Object, facts templateFacts) (templatePlan, bool) {
	if wait := s.Unmet(s.child.Template.Needs...); wait != nil {
		s.outdated = true
		s.wait(Update, want, *wait)
		return s.keepOutdatedTemplate(facts), true
	}
	// The user has not asked for a rollout's change, so a refusal of it is a hold rather than a failure of the service.
	refusal := s.refusal()
	broughtByRollout := facts.wave.Admitted && facts.cause() != causeEdit
	if refusal != nil && broughtByRollout {
		s.holdBack(Step{Object: want, InWave: true, Refusal: refusal})
		return s.keepOutdatedTemplate(facts), true
	}
	trial, ready := s.nextTrial(facts)
	if !ready {
		s.outdated = true
		s.wait(Update, want, Wait{Reason: ReasonBaseline, For: "the requests of its present pods have been read"})
		return s.keepOutdatedTemplate(facts), true
	}
	write := s.writeDesiredTemplate(want, facts.cause(), trial)
	prepared := s.prepare(want)
	return write, prepared
}

// holdForWave holds a change until its wave comes. It reports false while a dry run of the change is unanswered.
func (s *subject) holdForWave(want child.Object, facts templateFacts) bool {
	if facts.wave.Probe && !s.Paused {
		if _, answered := s.dryRun(s.updateTo(want)); !answered {
			s.outdated = true
			return false
		}
	}
	s.holdBack(Step{Object: want, InWave: true, Drift: facts.drifted, Refusal: s.refusal()})
	return true
}

// refusal returns the answer of a policy or a quota to a write or a dry run in this reconcile, or nil.
func (s *subject) refusal() error {
	if failure.Reason(s.failed) == failure.ReasonRefused {
		return s.failed
	}
	for _, answer := range s.dryRuns {
		if failure.Reason(answer.err) == failure.ReasonRefused {
			return answer.err
		}
	}
	return nil
}

// holdBack adds a Hold to the plan, and marks the workload as outdated.
func (s *subject) holdBack(step Step) {
	s.outdated = true
	step.Verb = Hold
	s.add(step)
}

func (s *subject) templateFacts(want child.Object) templateFacts {
	_, actual := s.hashes(s.kind, want)
	drifted := actual.Template != s.record.LiveTemplate
	if s.record.LiveTemplate == "" {
		drifted = actual.Spec != s.record.Live // Format version 1 has no finer hash.
	}
	return templateFacts{
		record:             s.record,
		inputs:             s.inputs(),
		template:           s.hashBuilt(want),
		drifted:            drifted,
		generation:         s.Graph.Generation,
		frozen:             s.Graph.Frozen,
		wave:               s.Graph.Waves[s.id],
		dependenciesUrgent: s.child.Template.DependenciesUrgent,
	}
}

func (s *subject) inputs() child.Inputs {
	inputs := s.child.Template.Inputs
	inputs.Address = cmp.Or(s.form.Address, inputs.Address)
	return inputs
}

// hashBuilt hashes the template that we have built, ignoring changes of a deploy tool's bookkeeping.
func (s *subject) hashBuilt(want child.Object) string {
	carried := workload.WithBookkeepingOf(want, s.Object)
	if carried != want {
		return s.kind.HashWanted(carried).Template
	}
	// The hash is the same either way, but this one has been worked out already.
	wanted, _ := s.hashes(s.kind, want)
	return wanted.Template
}

// writeDesiredTemplate returns the plan that sends the template which we have built, with its stamp.
func (s *subject) writeDesiredTemplate(want child.Object, why cause, trial *child.Trial) templatePlan {
	if !s.kind.IsWorkload() {
		return templatePlan{record: func() child.TemplateRecord { return child.TemplateRecord{} }}
	}
	write := s.attributeWrite(want, why, trial)
	write.Trial = trial
	wanted, _ := s.hashes(s.kind, want)
	// A repair of drift leaves the record as it is, and so costs no status write.
	builtAsRecorded := wanted.Template == s.record.Template && s.inputs() == s.record.Inputs
	repairs := why == causeDrift && builtAsRecorded && s.record.Rollback == nil
	if !repairs {
		write.Serial = s.lastSerial() + 1
	}
	return templatePlan{
		stamp:       child.TemplateRecord{Template: wanted.Template, Inputs: s.inputs(), Write: write}.Stamp(),
		changeCause: s.changeCause(want, why),
		record:      func() child.TemplateRecord { return s.templateRecord(want, write, 0) },
	}
}

// attributeWrite says which rollouts are to be judged by how the new template fares.
func (s *subject) attributeWrite(want child.Object, why cause, trial *child.Trial) child.Write {
	wave := s.Graph.Waves[s.id]
	switch {
	case why == causeEdit && trial.Open() && trial.Wave:
		// The edit retries a rollout's change, so that rollout still answers for it.
		return s.record.Write
	case why == causeEdit:
		// Whatever happens next is the user's doing, and must halt no rollout.
		return child.Write{}
	case wave.Rollouts != "":
		return child.Write{
			Serial:      s.record.Serial,
			Rollouts:    wave.Rollouts,
			WasHealthy:  wave.WasHealthy,
			AsksForMore: workload.AsksForMore(want, s.Object),
		}
	}
	return s.record.Write
}

// acceptLiveTemplate returns the plan that keeps the live template, and records the present inputs,
// so that none of them is a cause any more. heldAt is 0 if the live template is as good as ours.
func (s *subject) acceptLiveTemplate(want child.Object, heldAt int64) templatePlan {
	write := s.record.Write
	write.Serial = s.lastSerial()
	return templatePlan{keepsLive: true, record: func() child.TemplateRecord { return s.templateRecord(want, write, heldAt) }}
}

// keepOutdatedTemplate returns the plan that keeps the live template and its recorded inputs,
// so that the next reconcile finds the same cause to change it.
func (s *subject) keepOutdatedTemplate(facts templateFacts) templatePlan {
	kept := s.record.TemplateRecord
	if kept.HeldAt != 0 && facts.verdict() != change {
		// An edit that has not released the held change now must not release it in a later reconcile.
		kept.HeldAt = facts.generation
	}
	kept.Inputs = kept.Backfilled(facts.inputs)
	kept.Drifted = facts.drifted && kept.LiveTemplate != ""
	return templatePlan{keepsLive: true, record: func() child.TemplateRecord { return kept }}
}

// lastSerial returns the number of our last write of the template. The stamp is ahead of the record if a status write was lost.
func (s *subject) lastSerial() int64 {
	if s.Object == nil {
		return s.record.Serial
	}
	return max(s.record.Serial, s.stamp().Serial)
}

func (s *subject) templateRecord(want child.Object, write child.Write, heldAt int64) child.TemplateRecord {
	_, actual := s.hashes(s.kind, want)
	return child.TemplateRecord{
		Template:     s.hashBuilt(want),
		LiveTemplate: actual.Template,
		Inputs:       s.inputs(),
		Write:        write,
		HeldAt:       heldAt,
		KServeWrote:  kserveWroteAt(s.Object),
	}
}

// differsFromLive reports whether our template differs from the live one by more than the server's defaults.
// That may take one dry run, and known is false until the server has answered it.
func (s *subject) differsFromLive(want child.Object) (differs, known bool) {
	wanted, actual := s.hashes(s.kind, want)
	if s.record.Template == wanted.Template {
		return s.record.HeldAt != 0, true
	}
	if wanted.Template == actual.Template {
		return false, true
	}
	answer, answered := s.dryRun(s.updateTo(want))
	switch {
	case !answered:
		return false, false
	case answer.err == nil:
		return s.kind.Restarts(s.Object, answer.object), true
	case failure.Reason(answer.err) != "":
		return true, true // A template that the server refuses is certainly not the one that runs.
	default:
		s.fail(Update, answer.err)
		return false, false
	}
}

// prepare announces a new template to the children after the workload, and reports whether they are ready for it.
// It does so only once a dry run has passed, so that a template that is refused changes nothing.
func (s *subject) prepare(want child.Object) bool {
	if s.child.Template.Prepared == nil {
		return true
	}
	wait := s.child.Template.Prepared(s.Plan)
	if wait == nil {
		return true
	}
	s.outdated = true
	step := s.updateTo(want)
	answer, answered := s.dryRun(step)
	switch {
	case !answered:
		// The next plan has the answer.
	case answer.err != nil:
		s.reject(step, answer.err)
	default:
		s.upcoming = want
		s.wait(Update, want, *wait)
	}
	return false
}

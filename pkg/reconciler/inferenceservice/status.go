package inferenceservice

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"modelwright.dev/modelwright/pkg/child"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice/resources/names"
)

// Keys of status.annotations, where they cost no write of their own.
const (
	// PendingAnnotation lists the workloads whose pod template change is being held back.
	PendingAnnotation = "modelwright.dev/pending"

	recordsAnnotation = "modelwright.dev/children"
	// warnedAnnotation fingerprints the warnings given for this generation, so that a restart repeats none.
	warnedAnnotation = "modelwright.dev/warned"
)

type warning struct {
	Reason, Message string
}

func (p *pass) warn(reason, message string) {
	p.warnings = append(p.warnings, warning{reason, message})
}

func (p *pass) advise(messages ...string) {
	for _, message := range messages {
		p.warn("NoEffect", message)
	}
}

// outstanding names the children that the pass changed, or would have, in one of the given ways.
func (p *pass) outstanding(verbs ...child.Verb) []string {
	var names []string
	for _, change := range p.children.Changes {
		if slices.Contains(verbs, change.Verb) {
			names = append(names, change.Name)
		}
	}
	return names
}

// saveStatus writes the status if it has changed, and then tells of the change. It does not retry a
// conflict: the next pass starts from the newer object, whose status may be partly ModelMesh's.
func (r *Reconciler) saveStatus(ctx context.Context, p *pass) error {
	before, after := &p.isvc.Status, p.report.Status()
	pending := strings.Join(p.outstanding(child.Hold), ",")
	if pending != "" {
		p.warn("ChangePending", fmt.Sprintf("The pod template of %s is not the one that would be made today. "+
			"It is kept, so that no pod restarts, until an edit of this service releases it", pending))
	}
	warned := strings.Fields(before.Annotations[warnedAnnotation])
	var current []string
	var fresh []warning
	for _, w := range p.warnings {
		fingerprint := child.Hash(p.isvc.Generation, w)
		if !slices.Contains(warned, fingerprint) && !slices.Contains(current, fingerprint) {
			fresh = append(fresh, w)
		}
		current = append(current, fingerprint)
	}
	annotate(after, recordsAnnotation, strings.TrimPrefix(p.children.Records.String(), "{}"))
	annotate(after, PendingAnnotation, pending)
	annotate(after, warnedAnnotation, strings.Join(current, " "))
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}

	update := *p.isvc
	update.Status = *after
	saved, err := r.client.ServingV1beta1().InferenceServices(update.Namespace).UpdateStatus(ctx, &update, metav1.UpdateOptions{FieldManager: child.FieldManager})
	if err != nil {
		return fmt.Errorf("saving the status: %w", err)
	}
	r.writes.Note(saved)
	if !p.childrenFollowStatus() {
		r.actedOn(saved)
	}

	for _, w := range fresh {
		r.Recorder.Event(saved, corev1.EventTypeWarning, w.Reason, w.Message)
	}
	switch ready := after.GetCondition(apis.ConditionReady); {
	case ready.IsTrue() && !before.IsReady():
		r.Recorder.Eventf(saved, corev1.EventTypeNormal, "InferenceServiceReady", "InferenceService %s is Ready", saved.Name)
	case ready.IsFalse() && before.IsReady():
		r.Recorder.Eventf(saved, corev1.EventTypeWarning, "InferenceServiceNotReady", "InferenceService %s is no longer Ready (%s) %s",
			saved.Name, ready.Reason, ready.Message)
	}
	return nil
}

// childrenFollowStatus reports whether a new status may call for other children. A Knative Service's traffic
// follows the rolled-out revision, ModelMesh's transformer the predictor's URL, and a model list readiness.
func (p *pass) childrenFollowStatus() bool {
	return p.mode != constants.Standard || p.wanted.Has(childKey{p.Kinds.ModelConfig, names.ModelConfig(p.isvc.Name)})
}

func annotate(status *v1beta1.InferenceServiceStatus, key, value string) {
	if value == "" {
		delete(status.Annotations, key)
		return
	}
	if status.Annotations == nil {
		status.Annotations = map[string]string{}
	}
	status.Annotations[key] = value
}

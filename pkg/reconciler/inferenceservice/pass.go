package inferenceservice

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	"github.com/kserve/kserve/pkg/utils"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/logging"

	"modelwright.dev/modelwright/pkg/child"
	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/reconciler"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice/lifecycle"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice/resources"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice/resources/names"
	"modelwright.dev/modelwright/pkg/spec"
)

// pass is one reconcile of one service.
type pass struct {
	*Reconciler
	isvc     *v1beta1.InferenceService
	cfg      *config.Config
	mode     constants.DeploymentModeType
	children *child.Pass
	report   *lifecycle.Report

	wanted   sets.Set[childKey]
	errs     []error
	warnings []warning
	// modelConfig is what went wrong with models.json, if anything.
	modelConfig error
}

type childKey struct {
	kind *child.Kind
	name string
}

func (r *Reconciler) newPass(isvc *v1beta1.InferenceService, acting child.Mode) *pass {
	cfg := r.Settings.Load()
	mode, _ := spec.Mode(isvc, cfg) // Resolve reports a bad one.
	key, uid := reconciler.KeyOf(isvc), isvc.UID
	p := &pass{
		Reconciler: r, isvc: isvc, cfg: cfg, mode: mode, report: lifecycle.NewReport(isvc, mode), wanted: sets.New[childKey](),
		children: &child.Pass{
			Mode:       acting,
			Records:    r.unsaved.of(isvc),
			Generation: isvc.Generation,
			// A default that stands in for an unreadable setting must not restart pods.
			Frozen: spec.Frozen(isvc) || cfg.Unreadable(config.PodTemplateKeys...),
			Owns: func(obj child.Object) bool {
				owner := metav1.GetControllerOfNoCopy(obj)
				return owner != nil && owner.UID == uid
			},
			Wake: func() { r.wake(key) },
		},
	}
	if acting == child.Paused {
		p.warn("Paused", "Children are left as they are until the pause is lifted")
	}
	return p
}

// stopped puts off a new stop during a pause, since the pods do run on.
func (p *pass) stopped() bool {
	return utils.GetForceStopRuntime(p.isvc) && (p.children.Mode != child.Paused || p.isvc.Status.IsConditionReady(v1beta1.Stopped))
}

func (p *pass) stop(ctx context.Context) {
	p.report.MarkStopped()
	p.prune(ctx)
}

// resolve returns nil if there is no plan to be had.
func (p *pass) resolve(ctx context.Context) *resources.Plan {
	p.advise(resources.Advice(p.isvc, p.mode, p.cfg)...)
	plan, err := resources.Resolve(ctx, p.isvc, p.cfg, p.sources)
	if err != nil {
		if fault, ok := errors.AsType[*spec.Fault](err); ok {
			p.report.MarkUnusable(fault)
		} else {
			p.report.MarkInProgress()
		}
		p.errs = append(p.errs, err)
		return nil
	}

	if len(plan.Components) == 0 && p.isvc.Spec.Transformer != nil {
		// ModelMesh withdraws its URL while the model is unavailable; a transformer that runs must stay.
		p.report.MarkAwaitingModelMesh()
		return nil
	}
	p.advise(plan.Advice()...)
	if v := p.imageVolumes; v.Status != utils.ImageVolumeOK && v.Status != utils.ImageVolumeUnknown && plan.UsesImageVolumes() {
		p.advise(fmt.Sprintf("storageUri: image volumes need Kubernetes 1.35, or 1.33 with the ImageVolume feature gate; this is %s.%s", v.Major, v.Minor))
	}
	switch runtime := plan.Runtime; {
	case runtime == nil:
		p.report.MarkRuntime("", "")
	case runtime.Namespace == "":
		p.report.MarkRuntime("", runtime.Name)
	default:
		p.report.MarkRuntime(runtime.Name, "")
	}
	return plan
}

// outcome is where a group of children stands.
type outcome struct {
	// objects holds those that exist, in order; complete says that all do.
	objects  []child.Object
	complete bool
	held     bool
	err      error
}

// apply converges children. It passes over the obstacles whose reasons are listed in bearable.
func (p *pass) apply(ctx context.Context, wanted []child.Object, basis string, bearable ...string) outcome {
	o := outcome{complete: true}
	for _, want := range wanted {
		kind := p.Kinds.Of(want)
		p.wanted.Insert(childKey{kind, want.GetName()})
		result := p.children.Apply(ctx, kind, want, basis)
		if obstacle, ok := errors.AsType[*child.Error](result.Err); ok && slices.Contains(bearable, obstacle.Reason) {
			if obstacle.Reason == child.ReasonNotOwned {
				p.warn(obstacle.Reason, obstacle.Message)
			}
			continue
		}
		if result.Err != nil {
			p.errs, o.err = append(p.errs, result.Err), errors.Join(o.err, result.Err)
		}
		if result.Object != nil {
			o.objects = append(o.objects, result.Object)
		}
		o.complete, o.held = o.complete && result.Object != nil, o.held || result.Held
	}
	return o
}

// reportTrouble puts what went wrong into a condition, and says whether it did. A passing error
// on a child that exists is not worth a flap.
func (p *pass) reportTrouble(condition apis.ConditionType, o outcome) bool {
	obstacle, lasting := errors.AsType[*child.Error](o.err)
	switch {
	case lasting:
		p.report.MarkFailed(condition, obstacle.Reason, obstacle.Message)
	case o.complete:
		return false
	case p.children.Mode == child.Paused:
		p.report.MarkWaiting(condition, "Paused", "A child is missing, and is not made during a pause")
	case o.err != nil && !reconciler.Passing(o.err):
		p.report.MarkWaiting(condition, "Retrying", o.err.Error())
	case o.err == nil:
		p.report.MarkWaiting(condition, "Deploying", "A child is being deleted, and is made anew afterwards")
	}
	return true
}

// prune deletes what the service owns and this pass did not ask for.
func (p *pass) prune(ctx context.Context) {
	if slices.ContainsFunc(p.errs, isPassingFailure) {
		return // A route may still point at what would go. The retry comes soon.
	}
	for _, kind := range p.Kinds.OfService() {
		p.pruneKind(ctx, kind)
	}
}

func (p *pass) pruneKind(ctx context.Context, kind *child.Kind) {
	err := p.children.Prune(ctx, kind, p.isvc, func(obj child.Object) bool {
		name := obj.GetName()
		if p.wanted.Has(childKey{kind, name}) {
			return true
		}
		if p.children.Records.Has(kind, name) {
			return false
		}
		// Other controllers also hang objects on a service: Open Data Hub's metrics objects while
		// ours are off, and others that bear neither a name nor the label of ours.
		if name == names.Metrics(p.isvc) {
			return !p.cfg.MetricsService
		}
		return !names.Possible(p.isvc, name) && obj.GetLabels()[constants.InferenceServicePodLabelKey] != p.isvc.Name
	})
	if err != nil {
		p.errs = append(p.errs, err)
	}
}

// retry returns an error if another pass could help. What the status already tells makes no event.
func (p *pass) retry() error {
	var retryable []error
	for _, err := range p.errs {
		fault, unusable := errors.AsType[*spec.Fault](err)
		if unusable && fault.Reason == spec.ReasonCredentialsUnavailable || !unusable && child.Retryable(err) {
			retryable = append(retryable, err) // Secrets are not watched.
		}
	}
	err := errors.Join(retryable...)
	if err == nil || slices.ContainsFunc(retryable, func(err error) bool { return isPassingFailure(err) && !reconciler.Passing(err) }) {
		return err
	}
	return reconciler.Quietly(err)
}

func (p *pass) surviveAPanic(ctx context.Context) {
	if cause := recover(); cause != nil {
		logging.FromContext(ctx).Errorw("Recovered from a panic", "cause", cause, "stack", string(debug.Stack()))
		fault := &spec.Fault{Reason: spec.ReasonInternalError, Field: "spec", Message: fmt.Sprint("cannot be processed: ", cause)}
		p.report.MarkUnusable(fault)
		p.errs = append(p.errs, fault)
	}
}

func (r *Reconciler) wake(key types.NamespacedName) {
	if r.queue != nil {
		r.queue.Soon(key)
	}
}

func isObstacle(err error) bool {
	_, ok := errors.AsType[*child.Error](err)
	return ok
}

func isPassingFailure(err error) bool {
	_, unusable := errors.AsType[*spec.Fault](err)
	return !unusable && !isObstacle(err)
}

// ofType returns the objects of one type.
func ofType[T child.Object](objects []child.Object) []T {
	var typed []T
	for _, obj := range objects {
		if t, ok := obj.(T); ok {
			typed = append(typed, t)
		}
	}
	return typed
}

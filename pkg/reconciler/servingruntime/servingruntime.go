// Package servingruntime autoscales ModelMesh's multi-model runtimes, down to zero while no model needs them.
package servingruntime

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kserve/kserve/pkg/apis/serving/v1alpha1"
	"github.com/kserve/kserve/pkg/constants"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"knative.dev/pkg/controller"

	"modelwright.dev/modelwright/pkg/child"
	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/informer"
	"modelwright.dev/modelwright/pkg/reconciler"
	"modelwright.dev/modelwright/pkg/runtimes"
)

const enabledLabel = "modelmesh-enabled"

// Reconciler implements controller.Reconciler.
type Reconciler struct {
	*reconciler.Shared
	namespaces  cache.Store
	demand      *demand
	deployments *informer.Named[*appsv1.Deployment]
	clock       clock.PassiveClock
	wake        func(types.NamespacedName)

	writes informer.Writes
	// memories maps a key to its *memory. Losing it costs an idle runtime one more grace period.
	memories sync.Map
}

// memory is what the cluster does not record about one runtime in one namespace.
type memory struct {
	target    types.NamespacedName
	idleSince time.Time
	asleep    bool
	warned    string
}

// pass is one reconcile.
type pass struct {
	*Reconciler
	*memory
	key      types.NamespacedName
	cfg      *config.Config
	runtime  *runtimes.Runtime
	children *child.Pass
	// known is false the first time that this process sees the runtime.
	known bool
}

// Reconcile implements controller.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, text string) error {
	name, err := cache.ParseObjectName(text)
	if err != nil {
		return err
	}
	p := r.newPass(name.AsNamespacedName())
	err = p.run(ctx)
	if obstacle, ok := errors.AsType[*child.Error](err); ok {
		p.warn(obstacle.Reason, obstacle.Message)
		if !child.Retryable(err) {
			return nil
		}
	}
	return err
}

// Preview returns what Reconcile would change at once, by dry runs alone.
func (r *Reconciler) Preview(ctx context.Context, key types.NamespacedName) ([]child.Change, error) {
	p := r.newPass(key)
	p.children.Mode = child.Preview
	err := p.run(ctx)
	if waiting, _ := controller.IsRequeueKey(err); waiting {
		err = nil
	}
	return p.children.Changes, err
}

func (r *Reconciler) newPass(key types.NamespacedName) *pass {
	stored, known := r.memories.LoadOrStore(key, &memory{})
	p := &pass{Reconciler: r, memory: stored.(*memory), known: known, key: key, cfg: r.Settings.Load(), runtime: r.Runtimes.Get(key.Namespace, key.Name)}
	p.children = &child.Pass{
		Mode: r.Mode(p.cfg, key.Namespace),
		Wake: func() { r.wake(key) },
		// By name, not by UID: a ServingRuntime takes over the HPA of the cluster's runtime that it hides.
		Owns: func(hpa child.Object) bool { return ownerOf(hpa) == key.Name },
	}
	if p.runtime != nil {
		p.children.Mode = r.Mode(p.cfg, key.Namespace, p.runtime.ObjectMeta)
	}
	return p
}

func (p *pass) run(ctx context.Context) error {
	if !p.cfg.RuntimeHPA {
		p.release() // ModelMesh's own controller may be in charge, of the very same HPAs.
		return nil
	}
	if p.runtime == nil || !Autoscalable(p.runtime) || !p.enabled(p.cfg, p.key.Namespace) {
		p.release()
		return p.removeHPAs(ctx, "")
	}
	autoscaling, err := p.runtime.Autoscaling()
	if err != nil {
		return &child.Error{Reason: "InvalidAutoscaling", Message: fmt.Sprintf("%v; the autoscaler is left as it is", err)}
	}
	switch autoscaling.Class {
	case constants.AutoscalerClassExternal:
		p.release()
		return nil
	case constants.AutoscalerClassNone:
		p.release()
		return p.removeHPAs(ctx, "")
	}
	return p.autoscale(ctx, autoscaling)
}

// autoscale keeps an HPA while a model needs the runtime, and for the grace period after.
func (p *pass) autoscale(ctx context.Context, autoscaling runtimes.Autoscaling) error {
	if target := Target(p.cfg, p.key); target != p.target {
		p.deployments.Release(p.target)
		p.target = target
	}
	deployment, err := p.deployments.Get(ctx, p.target)
	if err != nil {
		return err
	}
	if deployment != nil && p.writes.Stale(deployment) {
		return reconciler.ErrStale
	}
	needed, err := p.demand.needs(p.key.Namespace, p.runtime)
	if err != nil {
		return err
	}
	hpa, err := p.Kinds.HPA.Get(p.target)
	if err != nil {
		return err
	}
	want := MakeHPA(p.runtime, p.target, autoscaling)
	if hpa != nil && !p.children.Owns(hpa) {
		return p.children.Apply(ctx, p.Kinds.HPA, want, "").Err // The Deployment is that HPA's to scale.
	}

	stopped := deployment != nil && ptr.Deref(deployment.Spec.Replicas, 1) == 0
	graceLeft := p.graceLeft(needed, hpa != nil, deployment != nil, stopped)
	if !needed && graceLeft <= 0 {
		if err := p.removeHPAs(ctx, ""); err != nil {
			return err
		}
		if deployment != nil && !stopped {
			err = p.scale(ctx, deployment, 0)
		}
		p.asleep = err == nil && p.children.Mode == child.Write
		return err
	}

	if needed && stopped {
		// An HPA does nothing for a Deployment at 0.
		if err := p.scale(ctx, deployment, autoscaling.Min); err != nil {
			return err
		}
	}
	if err := errors.Join(p.removeHPAs(ctx, want.Name), p.children.Apply(ctx, p.Kinds.HPA, want, "").Err); err != nil || needed {
		return err
	}
	p.warned = ""
	return controller.NewRequeueAfter(graceLeft)
}

// graceLeft is how long a runtime that no model needs may go on running.
func (p *pass) graceLeft(needed, hasHPA, deployed, stopped bool) time.Duration {
	grace := p.cfg.ScaleToZeroGracePeriod
	// With neither HPA nor Deployment to go by, an old runtime has had its grace before this process began.
	long := !p.known && p.clock.Since(p.runtime.CreationTimestamp.Time) > grace
	switch {
	case needed:
		p.idleSince, p.asleep = time.Time{}, false
		return grace
	case !hasHPA && (stopped || !deployed && (p.asleep || long)):
		return 0
	case p.idleSince.IsZero() || p.asleep:
		p.idleSince, p.asleep = p.clock.Now(), false
	}
	return grace - p.clock.Since(p.idleSince)
}

// scale is our one write to an object that we do not own.
func (p *pass) scale(ctx context.Context, d *appsv1.Deployment, replicas int32) error {
	if p.children.Mode != child.Write {
		after := d.DeepCopy()
		after.Spec.Replicas = &replicas
		p.children.Changes = append(p.children.Changes, child.Change{Verb: child.Update, Kind: p.Kinds.Deployment, Name: d.Name, Before: d, After: after})
		return nil
	}
	scaled, err := p.Clients.Kube.AppsV1().Deployments(d.Namespace).UpdateScale(ctx, d.Name,
		&autoscalingv1.Scale{ObjectMeta: d.ObjectMeta, Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}, metav1.UpdateOptions{FieldManager: child.FieldManager})
	if err != nil {
		return fmt.Errorf("scaling Deployment %s: %w", d.Name, err)
	}
	p.writes.Note(scaled)
	p.Recorder.Eventf(p.reference(), corev1.EventTypeNormal, "Scaled", "Scaled Deployment %s/%s to %d", d.Namespace, d.Name, replicas)
	return nil
}

// removeHPAs deletes the runtime's HPAs in this namespace, but for the one named keep.
func (p *pass) removeHPAs(ctx context.Context, keep string) error {
	hpas, err := p.runtimeHPAs(p.key.Namespace)
	if recent, _ := p.Kinds.HPA.Get(Target(p.cfg, p.key)); recent != nil {
		hpas = append(hpas, recent) // The index lacks one that has just been made.
	}
	errs := []error{err}
	for _, hpa := range hpas {
		if hpa.GetName() != keep {
			errs = append(errs, p.children.Delete(ctx, p.Kinds.HPA, hpa))
		}
	}
	return errors.Join(errs...)
}

func (p *pass) release() {
	p.deployments.Release(p.target)
	if *p.memory = (memory{}); p.runtime == nil || !Autoscalable(p.runtime) {
		p.memories.Delete(p.key)
	}
}

// warn tells of a fault once for each version of the runtime.
func (p *pass) warn(reason, message string) {
	if p.runtime == nil {
		return
	}
	if fingerprint := p.runtime.ResourceVersion + message; fingerprint != p.warned {
		p.warned = fingerprint
		p.Recorder.Event(p.reference(), corev1.EventTypeWarning, reason, message)
	}
}

func (p *pass) reference() *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: p.runtime.Kind(),
		Namespace: p.runtime.Namespace, Name: p.runtime.Name, UID: p.runtime.UID,
	}
}

// Package inferenceservice reconciles InferenceServices.
package inferenceservice

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/client/clientset/versioned"
	listers "github.com/kserve/kserve/pkg/client/listers/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	"github.com/kserve/kserve/pkg/utils"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"knative.dev/pkg/controller"
	pkgreconciler "knative.dev/pkg/reconciler"

	"modelwright.dev/modelwright/pkg/child"
	servingclient "modelwright.dev/modelwright/pkg/client/injection/client"
	containerinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/clusterstoragecontainer"
	serviceinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1beta1/inferenceservice"
	generated "modelwright.dev/modelwright/pkg/client/injection/reconciler/serving/v1beta1/inferenceservice"
	"modelwright.dev/modelwright/pkg/informer"
	"modelwright.dev/modelwright/pkg/reconciler"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice/resources"
	"modelwright.dev/modelwright/pkg/reconciler/namespace"
	"modelwright.dev/modelwright/pkg/spec"
	"modelwright.dev/modelwright/pkg/storage"
)

// The names are KServe's and Open Data Hub's, so that either side can finish what the other began.
const (
	finalizer    = "inferenceservice.finalizers"
	odhFinalizer = "odh.inferenceservice.finalizers"
)

// Reconciler implements the generated reconciler interfaces.
type Reconciler struct {
	*reconciler.Shared
	client  versioned.Interface
	lister  listers.InferenceServiceLister
	sources resources.Sources
	pods    *podCache
	queue   *reconciler.Queue

	writes  informer.Writes
	unsaved unsavedRecords
	// freshLists holds the services whose models.json was written a moment ago.
	freshLists   *utilcache.Expiring
	imageVolumes utils.ImageVolumeCheckResult
}

var (
	_ generated.Interface = (*Reconciler)(nil)
	_ generated.Finalizer = (*Reconciler)(nil)
)

// NewReconciler returns a Reconciler that nothing wakes, which is enough for Preview.
func NewReconciler(ctx context.Context, shared *reconciler.Shared) *Reconciler {
	return &Reconciler{
		Shared: shared,
		client: servingclient.Get(ctx),
		lister: serviceinformer.Get(ctx).Lister(),
		sources: resources.Sources{Runtimes: shared.Runtimes, Storage: storage.Provider{
			Containers:  containerinformer.Get(ctx).Lister(),
			Credentials: storage.CredentialsFrom(shared.Clients.Kube.CoreV1()),
		}},
		pods:         newPodCache(shared),
		freshLists:   utilcache.NewExpiring(),
		imageVolumes: utils.CheckImageVolumeCompatibility(ctx, shared.Clients.Kube.Discovery()),
	}
}

// Sources returns where the Reconciler looks up what specs refer to.
func (r *Reconciler) Sources() resources.Sources {
	return r.sources
}

// ReconcileKind converges a service's children, and reports on them.
func (r *Reconciler) ReconcileKind(ctx context.Context, isvc *v1beta1.InferenceService) pkgreconciler.Event {
	r.writes.Note(isvc) // It may have just got its finalizer.
	r.actedOn(isvc)
	p := r.newPass(isvc, r.Mode(r.Settings.Load(), isvc.Namespace, isvc))
	p.run(ctx)
	for _, change := range p.children.Changes {
		if p.children.Mode == child.Write && (change.Verb == child.Create || change.Verb == child.Update) {
			r.actedOn(change.After)
		}
	}
	if err := r.saveStatus(ctx, p); err != nil {
		r.unsaved.keep(isvc, p.children.Records)
		return reconciler.Quietly(err)
	}
	r.unsaved.forget(isvc.UID)
	return p.retry()
}

// actedOn keeps the event for that version of obj from causing another pass.
func (r *Reconciler) actedOn(obj metav1.Object) {
	if r.queue != nil {
		r.queue.ActedOn(obj)
	}
}

// run is the outline of a pass. A step that fails says so in the report, and the others go on.
func (p *pass) run(ctx context.Context) {
	defer p.surviveAPanic(ctx)

	// Pods mount these two, and they do not depend on the rest of the spec being usable.
	p.reconcileModelConfig(ctx)
	p.reconcileNamespace(ctx)

	if p.stopped() {
		p.stop(ctx)
		return
	}
	plan := p.resolve(ctx)
	if plan == nil {
		return // With no desired set, nothing may be pruned.
	}
	p.reconcileComponents(ctx, plan)
	p.reconcileRoutes(ctx, plan)
	p.reconcileMetrics(ctx, plan)
	p.prune(ctx)
}

// Preview returns what ReconcileKind would change, by dry runs alone, and what would stand in its way.
func (r *Reconciler) Preview(ctx context.Context, isvc *v1beta1.InferenceService) ([]child.Change, []error) {
	if isvc.DeletionTimestamp != nil || r.leftToModelMesh(isvc) {
		return nil, nil
	}
	p := r.newPass(isvc, child.Preview)
	p.run(ctx)
	return p.children.Changes, p.errs
}

// FinalizeKind removes what garbage collection cannot: the service's TrainedModels, and with the
// namespace's last service its Telemetry.
func (r *Reconciler) FinalizeKind(ctx context.Context, isvc *v1beta1.InferenceService) pkgreconciler.Event {
	if slices.Contains(isvc.Finalizers, finalizer) {
		if err := r.deleteModels(ctx, isvc); err != nil {
			return err
		}
		// A refusal must not hold up the deletion; the namespace's own controller goes on trying.
		err := namespace.Sync(ctx, r.Shared, isvc.Namespace, r.Mode(r.Settings.Load(), isvc.Namespace)).Err()
		if err != nil && !apierrors.IsForbidden(err) && !isObstacle(err) {
			return reconciler.Quietly(err)
		}
	}
	return r.dropODHFinalizer(ctx, isvc)
}

func (r *Reconciler) deleteModels(ctx context.Context, isvc *v1beta1.InferenceService) error {
	if slices.Contains(isvc.Finalizers, metav1.FinalizerOrphanDependents) {
		return nil
	}
	var errs []error
	for _, model := range r.ModelsOf(reconciler.KeyOf(isvc)) {
		if model.DeletionTimestamp != nil {
			continue
		}
		// The precondition spares a model that has just moved to another parent.
		err := r.client.ServingV1alpha1().TrainedModels(model.Namespace).Delete(ctx, model.Name,
			metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &model.UID, ResourceVersion: &model.ResourceVersion}})
		if err != nil && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("deleting TrainedModel %s: %w", model.Name, err))
		}
	}
	return errors.Join(errs...)
}

// dropODHFinalizer updates isvc in place, since the generated code goes on to patch from it.
func (r *Reconciler) dropODHFinalizer(ctx context.Context, isvc *v1beta1.InferenceService) error {
	if !slices.Contains(isvc.Finalizers, odhFinalizer) {
		return nil
	}
	remaining := utils.RemoveString(isvc.Finalizers, odhFinalizer)
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"finalizers": remaining, "resourceVersion": isvc.ResourceVersion}})
	if err != nil {
		return err
	}
	patched, err := r.client.ServingV1beta1().InferenceServices(isvc.Namespace).Patch(ctx, isvc.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return reconciler.Quietly(err)
	}
	isvc.Finalizers, isvc.ResourceVersion = remaining, patched.ResourceVersion
	return nil
}

// precheck runs before the generated code, which would add our finalizer to every service.
func (r *Reconciler) precheck(key types.NamespacedName) error {
	isvc, err := r.lister.InferenceServices(key.Namespace).Get(key.Name)
	switch {
	case err != nil:
		return nil //nolint:nilerr // The generated code knows what to do about a service that is gone.
	case r.writes.Stale(isvc):
		return reconciler.ErrStale
	case isvc.DeletionTimestamp == nil && r.leftToModelMesh(isvc):
		return controller.NewSkipKey(key.String())
	}
	return nil
}

// leftToModelMesh reports whether a service has nothing of ours: KServe would never remove a finalizer from it.
func (r *Reconciler) leftToModelMesh(isvc *v1beta1.InferenceService) bool {
	mode, _ := spec.Mode(isvc, r.Settings.Load())
	return mode == constants.ModelMeshDeployment && isvc.Spec.Transformer == nil && !slices.Contains(isvc.Finalizers, finalizer)
}

package inferenceservice

import (
	"cmp"
	"context"
	"maps"

	"github.com/kserve/kserve/pkg/apis/serving/v1alpha1"
	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	namespaceinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/namespace"
	"knative.dev/pkg/controller"

	"modelwright.dev/modelwright/pkg/child"
	clusterruntimeinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/clusterservingruntime"
	containerinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/clusterstoragecontainer"
	runtimeinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/servingruntime"
	modelinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/trainedmodel"
	serviceinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1beta1/inferenceservice"
	generated "modelwright.dev/modelwright/pkg/client/injection/reconciler/serving/v1beta1/inferenceservice"
	"modelwright.dev/modelwright/pkg/informer"
	"modelwright.dev/modelwright/pkg/reconciler"
	"modelwright.dev/modelwright/pkg/spec"
)

// NewController shows every event that wakes a service. Changes of settings and of CRDs wake all of them.
func NewController(ctx context.Context, shared *reconciler.Shared) *controller.Impl {
	r := NewReconciler(ctx, shared)
	impl := generated.NewImpl(shared.ImplContext(ctx), r, func(*controller.Impl) controller.Options {
		return controller.Options{FinalizerName: finalizer, SkipStatusUpdates: true}
	})
	services := serviceinformer.Get(ctx).Informer()
	r.queue = shared.Manage(ctx, "inferenceservice", impl, reconciler.KeysOf(services.GetStore()))
	r.queue.Precheck = r.precheck
	r.observeReadiness()

	informer.OnChange(services, func(before, after *v1beta1.InferenceService) {
		switch {
		case after == nil:
			r.writes.Forget(before.UID)
			r.unsaved.forget(before.UID)
			r.queue.Lost(reconciler.KeyOf(before), before)
		case before != nil && after.DeletionTimestamp == nil && edited(before, after):
			r.queue.Now(reconciler.KeyOf(after))
		default:
			r.queue.Changed(reconciler.KeyOf(after), after)
		}
	})
	for _, kind := range shared.Kinds.OfService() {
		kind.OnChangeBriefly(r.childChanged)
	}
	r.pods.onChange(func(pod *corev1.Pod) {
		r.queue.Soon(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Labels[constants.InferenceServicePodLabelKey]})
	})
	informer.OnChange(modelinformer.Get(ctx).Informer(), func(before, after *v1alpha1.TrainedModel) {
		for _, model := range reconciler.Sides(before, after) {
			r.queue.Soon(reconciler.ParentOf(model))
		}
	})

	// Any runtime may be the best for a service, or the one that it waits for. Passes that change
	// nothing are cheap, and these objects change rarely, so all that can see one are woken.
	wakeNamespace := func(before, after metav1.Object) { r.wakeAll(cmp.Or(after, before).GetNamespace()) }
	informer.OnChange(runtimeinformer.Get(ctx).Informer(), wakeNamespace)
	informer.OnChange(clusterruntimeinformer.Get(ctx).Informer(), wakeNamespace)
	informer.OnChange(containerinformer.Get(ctx).Informer(), wakeNamespace)
	for _, kind := range []*child.Kind{shared.Kinds.Telemetry, shared.Kinds.CABundle} {
		kind.OnChangeBriefly(wakeNamespace)
	}
	informer.OnChange(namespaceinformer.Get(ctx).Informer(), func(before, after *corev1.Namespace) {
		if after != nil && spec.Paused(after) != (before != nil && spec.Paused(before)) {
			r.wakeAll(after.Name)
		}
	})
	return impl
}

// childChanged wakes the service that has lost a child, and the one that has news of it.
func (r *Reconciler) childChanged(before, after metav1.Object) {
	was, owned := serviceOf(before)
	is, owns := serviceOf(after)
	if owned && (was != is || before.GetUID() != after.GetUID()) {
		r.queue.Lost(was, before)
	}
	if owns {
		r.queue.Changed(is, after)
	}
}

func serviceOf(obj metav1.Object) (types.NamespacedName, bool) {
	if obj != nil {
		if owner := metav1.GetControllerOfNoCopy(obj); owner != nil && owner.Kind == "InferenceService" {
			return types.NamespacedName{Namespace: obj.GetNamespace(), Name: owner.Name}, true
		}
	}
	return types.NamespacedName{}, false
}

// wakeAll wakes the services of a namespace, or of all ("").
func (r *Reconciler) wakeAll(namespace string) {
	services, _ := r.lister.InferenceServices(namespace).List(labels.Everything()) // A cache does not fail.
	for _, isvc := range services {
		r.queue.Soon(reconciler.KeyOf(isvc))
	}
}

func edited(before, after *v1beta1.InferenceService) bool {
	return before.Generation != after.Generation || !maps.Equal(before.Annotations, after.Annotations) ||
		!maps.Equal(before.Labels, after.Labels)
}

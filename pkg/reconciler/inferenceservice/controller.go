package inferenceservice

import (
	"cmp"
	"context"
	"slices"

	"github.com/kserve/kserve/pkg/apis/serving/v1alpha1"
	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	namespaceinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/namespace"
	"knative.dev/pkg/controller"

	clusterruntimeinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/clusterservingruntime"
	containerinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/clusterstoragecontainer"
	runtimeinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/servingruntime"
	modelinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/trainedmodel"
	serviceinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1beta1/inferenceservice"
	generated "modelwright.dev/modelwright/pkg/client/injection/reconciler/serving/v1beta1/inferenceservice"
	"modelwright.dev/modelwright/pkg/informer"
	"modelwright.dev/modelwright/pkg/internal/caches"
	"modelwright.dev/modelwright/pkg/internal/child"
	"modelwright.dev/modelwright/pkg/internal/inferenceservice"
	"modelwright.dev/modelwright/pkg/internal/resources"
	"modelwright.dev/modelwright/pkg/internal/rollout"
	"modelwright.dev/modelwright/pkg/reconciler"
	"modelwright.dev/modelwright/pkg/spec"
)

// NewController shows every event that wakes a service. Changes of settings and of CRDs wake all of them.
func NewController(ctx context.Context, shared *reconciler.Shared) *controller.Impl {
	r := NewReconciler(ctx, shared)
	impl := generated.NewImpl(shared.ImplContext(ctx), r, func(*controller.Impl) controller.Options {
		return controller.Options{FinalizerName: inferenceservice.Finalizer, SkipStatusUpdates: true}
	})
	services := serviceinformer.Get(ctx).Informer()
	queue := shared.Manage(ctx, "inferenceservice", impl, reconciler.KeysOf(services.GetStore()))
	queue.Precheck = r.precheck
	r.wake = func(key types.NamespacedName) {
		if !queue.Works(key) {
			r.children.StopCalling(key)
		}
		queue.EnqueueSlow(key)
	}
	r.children.PollActivators(ctx, func(key types.NamespacedName, urgent bool) {
		if urgent && queue.Works(key) {
			queue.Enqueue(key)
		} else {
			r.wake(key)
		}
	})
	queue.Demoted = func() {
		lost := func(key types.NamespacedName) bool { return !queue.Leads(key) }
		r.children.Monitor.Forget(lost)
		r.children.Poller.StopAll(lost)
	}
	r.observeSleep(queue)
	r.observeAnalysis(queue)
	r.observeReadiness(queue)
	shared.Rollouts.OnMemberAffected(func(key rollout.Key) {
		if !key.Graph {
			queue.EnqueueSlow(key.NamespacedName())
		}
	})

	informer.OnChange(services, func(before, after metav1.Object) {
		was, _ := before.(*v1beta1.InferenceService)
		is, _ := after.(*v1beta1.InferenceService)
		key := child.KeyOf(cmp.Or(after, before))
		if is == nil {
			r.children.Engine.Forget(was)
			r.children.StopCalling(key) // No reconcile follows if its namespace is no longer served.
		}
		r.writes.Observe(key, before, after, func() {
			switch {
			case was == nil || is == nil || is.DeletionTimestamp != nil:
				queue.EnqueueSlow(key)
			case caches.Edited(was, is):
				queue.Enqueue(key)
			case !gotFinalizer(was, is):
				queue.EnqueueSlow(key)
			}
		})
	})
	for _, kind := range shared.Kinds.Owned {
		kind.OnOthersChange(child.EnqueueControllerOf("InferenceService", queue.EnqueueSlow))
	}
	shared.Hosts.OnShared(func(parent metav1.Object) {
		if _, isService := parent.(*v1beta1.InferenceService); isService {
			queue.EnqueueSlow(child.KeyOf(parent))
		}
	})
	r.children.OnPodChange(queue.EnqueueLater)
	informer.OnChange(modelinformer.Get(ctx).Informer(), func(before, after *v1alpha1.TrainedModel) {
		for _, model := range caches.Sides(before, after) {
			queue.EnqueueSlow(caches.ParentOf(model))
		}
	})

	// wakeAll wakes the services of a namespace, or of all ("").
	wakeAll := func(namespace string) {
		all, _ := r.lister.InferenceServices(namespace).List(labels.Everything()) // A cache does not fail.
		for _, isvc := range all {
			queue.EnqueueSlow(child.KeyOf(isvc))
		}
	}
	// Any runtime may be the best for a service, or the one that it waits for. Reconciles that change
	// nothing are cheap, and these objects change rarely, so all that can see one are woken.
	wakeNamespace := func(before, after metav1.Object) { wakeAll(cmp.Or(after, before).GetNamespace()) }
	informer.OnChange(runtimeinformer.Get(ctx).Informer(), wakeNamespace)
	informer.OnChange(clusterruntimeinformer.Get(ctx).Informer(), wakeNamespace)
	informer.OnChange(containerinformer.Get(ctx).Informer(), wakeNamespace)
	for _, kind := range shared.Kinds.Shared {
		kind.OnChange(wakeNamespace)
	}
	shared.NamespaceFailures.OnChange(wakeAll)
	shared.OnOthersBudget(wakeAll)
	informer.OnChange(namespaceinformer.Get(ctx).Informer(), func(before, after *corev1.Namespace) {
		skipped := func(n *corev1.Namespace) bool {
			return n != nil && metav1.HasLabel(n.ObjectMeta, resources.SkippedNamespaceLabel)
		}
		if after == nil {
			return
		}
		wasPaused := before != nil && spec.Paused(before)
		if spec.Paused(after) != wasPaused || skipped(before) != skipped(after) {
			wakeAll(after.Name)
		}
	})
	return impl
}

// gotFinalizer recognises the patch with which the generated code begins a service's first reconcile.
func gotFinalizer(before, after *v1beta1.InferenceService) bool {
	added := !slices.Contains(before.Finalizers, inferenceservice.Finalizer) && slices.Contains(after.Finalizers, inferenceservice.Finalizer)
	return added && before.UID == after.UID && equality.Semantic.DeepEqual(&before.Status, &after.Status)
}

package inferencegraph

import (
	"cmp"
	"context"

	"github.com/kserve/kserve/pkg/apis/serving/v1alpha1"
	listers "github.com/kserve/kserve/pkg/client/listers/serving/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	namespaceinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/namespace"
	"knative.dev/pkg/controller"

	clusterruntimeinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/clusterservingruntime"
	graphinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/inferencegraph"
	runtimeinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/servingruntime"
	serviceinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1beta1/inferenceservice"
	generated "modelwright.dev/modelwright/pkg/client/injection/reconciler/serving/v1alpha1/inferencegraph"
	"modelwright.dev/modelwright/pkg/informer"
	"modelwright.dev/modelwright/pkg/internal/caches"
	"modelwright.dev/modelwright/pkg/internal/child"
	"modelwright.dev/modelwright/pkg/internal/inferencegraph"
	"modelwright.dev/modelwright/pkg/internal/podsecurity"
	"modelwright.dev/modelwright/pkg/internal/rollout"
	"modelwright.dev/modelwright/pkg/reconciler"
	"modelwright.dev/modelwright/pkg/spec"
)

// NewController shows every event that wakes a graph. Changes of settings and of CRDs wake all of them.
func NewController(ctx context.Context, shared *reconciler.Shared) *controller.Impl {
	graphs := shared.Graphs
	r := &graphReconciler{Shared: shared, children: inferencegraph.NewChildren(ctx, shared.Cluster)}
	impl := generated.NewImpl(context.WithValue(shared.ImplContext(ctx), graphinformer.Key{}, optionalInformer{graphs}), r,
		func(*controller.Impl) controller.Options { return controller.Options{SkipStatusUpdates: true} })
	queue := shared.Manage(ctx, "inferencegraph", impl, func() []types.NamespacedName { return keysOf(graphs.In(metav1.NamespaceAll)) })
	queue.Precheck = r.precheck
	r.writes.ReadOnly = inferencegraph.Store(ctx)
	r.children.Engine.Control(ctx, shared.Cluster, &r.writes, queue.EnqueueSlow)
	r.observeReadiness(queue)
	shared.Rollouts.OnMemberAffected(func(key rollout.Key) {
		if key.Graph {
			queue.EnqueueSlow(key.NamespacedName())
		}
	})

	graphs.OnChange(func(before, after metav1.Object) {
		key := child.KeyOf(cmp.Or(after, before))
		if after == nil {
			was, _ := before.(*v1alpha1.InferenceGraph)
			r.children.Engine.Forget(was)
		}
		r.writes.Observe(key, before, after, func() {
			if before != nil && after != nil && caches.Edited(before, after) {
				queue.Enqueue(key)
			} else {
				queue.EnqueueSlow(key)
			}
		})
	})
	for _, kind := range shared.Kinds.OfGraph {
		kind.OnOthersChange(child.EnqueueControllerOf(caches.GraphKind, queue.EnqueueSlow))
	}
	shared.Hosts.OnShared(func(parent metav1.Object) {
		if _, isGraph := parent.(*v1alpha1.InferenceGraph); isGraph {
			queue.EnqueueSlow(child.KeyOf(parent))
		}
	})
	graphs.Pods.OnChange(queue.EnqueueSlow)

	wake := func(woken []*v1alpha1.InferenceGraph) {
		for _, key := range keysOf(woken) {
			queue.EnqueueSlow(key)
		}
	}
	informer.OnChange(serviceinformer.Get(ctx).Informer(), func(before, after metav1.Object) {
		wake(graphs.WithMember(child.KeyOf(cmp.Or(after, before))))
	})
	// A runtime that a member names decides the member's protocol.
	wakeNamespace := func(before, after metav1.Object) { wake(graphs.In(cmp.Or(after, before).GetNamespace())) }
	informer.OnChange(runtimeinformer.Get(ctx).Informer(), wakeNamespace)
	informer.OnChange(clusterruntimeinformer.Get(ctx).Informer(), wakeNamespace)
	shared.OnOthersBudget(func(namespace string) { wake(graphs.In(namespace)) })
	informer.OnChange(namespaceinformer.Get(ctx).Informer(), func(before, after *corev1.Namespace) {
		if after == nil {
			return
		}
		wasPaused := before != nil && spec.Paused(before)
		levelChanged := podsecurity.EnforcesRestricted(after) != podsecurity.EnforcesRestricted(before)
		if spec.Paused(after) != wasPaused || levelChanged {
			wake(graphs.In(after.Name))
		}
	})
	return impl
}

func keysOf(graphs []*v1alpha1.InferenceGraph) []types.NamespacedName {
	keys := make([]types.NamespacedName, len(graphs))
	for i, graph := range graphs {
		keys[i] = child.KeyOf(graph)
	}
	return keys
}

// optionalInformer takes the place of an injected one, which would hold up the start of a cluster that cannot list graphs.
type optionalInformer struct {
	graphs *caches.Graphs
}

// Lister is all that the generated code asks for.
func (i optionalInformer) Lister() listers.InferenceGraphLister {
	return i.graphs
}

// Informer is nil, since the real one comes and goes with the CRD.
func (optionalInformer) Informer() cache.SharedIndexInformer {
	return nil
}

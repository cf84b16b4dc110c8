package servingruntime

import (
	"cmp"
	"context"
	"strings"

	"github.com/kserve/kserve/pkg/apis/serving/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	namespaceinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/namespace"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"

	clusterruntimeinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/clusterservingruntime"
	runtimeinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1alpha1/servingruntime"
	"modelwright.dev/modelwright/pkg/informer"
	"modelwright.dev/modelwright/pkg/reconciler"
)

// NewController reconciles a runtime's name within a namespace. That key stands for objects of two
// kinds, and for a cluster's runtime once in each namespace, so no generated reconciler fits it.
func NewController(ctx context.Context, shared *reconciler.Shared) *controller.Impl {
	const name = "servingruntime"
	r := NewReconciler(ctx, shared)
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: name, Logger: logging.FromContext(shared.ImplContext(ctx))})
	queue := shared.Manage(ctx, name, impl, r.Keys)
	r.wake = queue.Soon

	wakeNamespace := func(namespace string) {
		for _, key := range r.keysIn(namespace) {
			queue.Soon(key)
		}
	}
	r.demand.onChange(wakeNamespace)
	informer.OnChange(namespaceinformer.Get(ctx).Informer(), func(before, after *corev1.Namespace) { wakeNamespace(cmp.Or(after, before).Name) })
	informer.OnChange(runtimeinformer.Get(ctx).Informer(), func(before, after *v1alpha1.ServingRuntime) {
		queue.Soon(reconciler.KeyOf(cmp.Or(after, before)))
	})
	informer.OnChange(clusterruntimeinformer.Get(ctx).Informer(), func(before, after *v1alpha1.ClusterServingRuntime) {
		for _, namespace := range r.namespaces.ListKeys() {
			queue.Soon(types.NamespacedName{Namespace: namespace, Name: cmp.Or(after, before).Name})
		}
	})
	shared.Kinds.HPA.OnChangeBriefly(func(before, after metav1.Object) {
		for _, hpa := range reconciler.Sides(before, after) {
			if runtime := ownerOf(hpa); runtime != "" {
				queue.Soon(types.NamespacedName{Namespace: hpa.GetNamespace(), Name: runtime})
			}
		}
	})
	return impl
}

// NewReconciler returns a Reconciler that nothing wakes, which is enough for Preview.
func NewReconciler(ctx context.Context, shared *reconciler.Shared) *Reconciler {
	r := &Reconciler{
		Shared:     shared,
		namespaces: namespaceinformer.Get(ctx).Informer().GetStore(),
		demand:     newDemand(ctx, shared),
		clock:      clock.RealClock{},
		wake:       func(types.NamespacedName) {},
	}
	// ModelMesh's Deployments bear no label that we could select on.
	source := informer.SourceOf(&appsv1.Deployment{}, shared.Clients.Kube.AppsV1().Deployments)
	source.Transform = func(obj any) (any, error) {
		d := obj.(*appsv1.Deployment)
		return &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name, UID: d.UID, ResourceVersion: d.ResourceVersion},
			Spec:       appsv1.DeploymentSpec{Replicas: d.Spec.Replicas},
		}, nil
	}
	r.deployments = informer.NewNamed[*appsv1.Deployment](ctx, source, func(key types.NamespacedName, _ bool) {
		key.Name = strings.TrimPrefix(key.Name, shared.Settings.Load().ModelMeshServiceName+"-")
		r.wake(key)
	})
	return r
}

package namespace

import (
	"cmp"
	"context"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	namespaceinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/namespace"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"

	"modelwright.dev/modelwright/pkg/child"
	serviceinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1beta1/inferenceservice"
	"modelwright.dev/modelwright/pkg/informer"
	"modelwright.dev/modelwright/pkg/reconciler"
)

// NewController covers what no service's own pass can: retries, and a namespace whose last service has gone.
func NewController(ctx context.Context, shared *reconciler.Shared) *controller.Impl {
	const name = "namespace"
	namespaces := namespaceinformer.Get(ctx).Informer()
	impl := controller.NewContext(ctx, syncer{shared}, controller.ControllerOptions{
		WorkQueueName: name, Logger: logging.FromContext(shared.ImplContext(ctx)),
	})
	queue := shared.Manage(ctx, name, impl, reconciler.KeysOf(namespaces.GetStore()))
	wake := func(namespace string) { queue.Soon(types.NamespacedName{Name: namespace}) }

	informer.OnChange(namespaces, func(before, after *corev1.Namespace) { wake(cmp.Or(after, before).Name) })
	informer.OnChange(serviceinformer.Get(ctx).Informer(), func(before, after *v1beta1.InferenceService) {
		if before == nil || after == nil || after.DeletionTimestamp != nil {
			wake(cmp.Or(after, before).Namespace)
		}
	})
	for _, kind := range []*child.Kind{shared.Kinds.Telemetry, shared.Kinds.CABundle} {
		kind.OnChange(func(before, after child.Object) { wake(cmp.Or(after, before).GetNamespace()) })
	}
	return impl
}

type syncer struct {
	*reconciler.Shared
}

func (s syncer) Reconcile(ctx context.Context, namespace string) error {
	return Sync(ctx, s.Shared, namespace, s.Mode(s.Settings.Load(), namespace)).Err()
}

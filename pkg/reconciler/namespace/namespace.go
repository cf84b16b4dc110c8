// Package namespace reconciles what a namespace's services have in common, and none of them owns:
// the Istio Telemetry and the CA bundle.
package namespace

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"modelwright.dev/modelwright/pkg/child"
	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/reconciler"
)

const managedBy = "app.kubernetes.io/managed-by"

// Outcome is what Sync found and did.
type Outcome struct {
	Telemetry Telemetry
	CABundle  error
	Changes   []child.Change
}

// Err returns the failures that a retry may cure.
func (o Outcome) Err() error {
	return errors.Join(slices.DeleteFunc([]error{o.Telemetry.Err, o.CABundle}, func(err error) bool { return !child.Retryable(err) })...)
}

// Sync is the one decision about a namespace: it has the shared objects while it has a service.
// Whoever calls it, and however stale the cache, a later event leads to another call.
func Sync(ctx context.Context, shared *reconciler.Shared, namespace string, mode child.Mode) Outcome {
	if shared.Namespace(namespace).DeletionTimestamp != nil {
		return Outcome{} // Everything in it is going, and nothing new is let in.
	}
	shared.NamespaceLocks.LockKey(namespace)
	defer shared.NamespaceLocks.UnlockKey(namespace) //nolint:errcheck // It is always nil.

	s := &sync{
		Shared: shared, cfg: shared.Settings.Load(), namespace: namespace,
		served: slices.Contains(shared.ServedNamespaces(), namespace),
		pass:   &child.Pass{Mode: mode, Wake: func() {}}, // Every event about these kinds reaches the controller.
	}
	outcome := Outcome{Telemetry: s.telemetry(ctx), CABundle: s.caBundle(ctx)}
	outcome.Changes = s.pass.Changes
	return outcome
}

type sync struct {
	*reconciler.Shared
	cfg       *config.Config
	namespace string
	served    bool
	pass      *child.Pass
}

func (s *sync) remove(ctx context.Context, kind *child.Kind, name string) error {
	obj, err := kind.Get(types.NamespacedName{Namespace: s.namespace, Name: name})
	if err != nil {
		return err
	}
	return s.pass.Delete(ctx, kind, obj)
}

func sharedMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{managedBy: child.FieldManager}}
}

// marked objects are those that we made or adopted. With no owner to point at, a label has to do.
func marked(obj child.Object) bool {
	return obj.GetLabels()[managedBy] == child.FieldManager && len(obj.GetOwnerReferences()) == 0
}

// unmarked objects bear no trace of kubectl, Helm, a GitOps tool or another controller.
func unmarked(obj child.Object) bool {
	return len(obj.GetLabels())+len(obj.GetAnnotations())+len(obj.GetOwnerReferences())+len(obj.GetFinalizers()) == 0
}

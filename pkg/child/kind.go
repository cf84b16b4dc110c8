// Package child holds the one routine that converges every kind of child: create it, repair it,
// prune it, refuse what is not ours, and send no request when nothing differs.
package child

import (
	"bytes"
	"context"
	"reflect"
	"slices"

	"github.com/kserve/kserve/pkg/constants"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"modelwright.dev/modelwright/pkg/informer"
	"modelwright.dev/modelwright/pkg/optional"
)

// FieldManager names us in the managed fields of what we write.
const FieldManager = "modelwright"

// Object is a typed Kubernetes object.
type Object interface {
	metav1.Object
	metav1.ObjectMetaAccessor
	runtime.Object
}

// Client is the part of a typed client that converging needs.
type Client[T Object, L runtime.Object] interface {
	informer.Client[L]
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// Definition is all that differs between kinds of children.
type Definition[T Object] struct {
	// CRD names the definition of a kind that a cluster may lack.
	CRD string
	// LabelSelector and FieldSelector narrow the cache of a plentiful kind.
	LabelSelector, FieldSelector string
	// Paged is as in informer.Source.
	Paged bool
	// Unowned kinds have no owner reference to go by, so all of their objects are cached whole.
	Unowned bool
	// Spec returns the part of an object that we answer for.
	Spec func(T) any
	// Carry copies the fields within Spec that others own, given what we want.
	Carry func(to, from, want T)
	// Template and KeepTemplate read and copy the part whose change restarts pods.
	Template     func(T) any
	KeepTemplate func(to, from T)
	// DropStatus clears a status that changes often and tells us nothing, so that it wakes nobody.
	DropStatus func(T)
}

// Kind is a Definition bound to a client and a cache.
type Kind struct {
	GVK schema.GroupVersionKind
	// CRD is empty for a built-in kind.
	CRD string

	idPrefix     string
	spec         func(Object) any
	carry        func(to, from, want Object)
	template     func(Object) any
	keepTemplate func(to, from Object)
	dropStatus   func(Object)

	create func(context.Context, Object, metav1.CreateOptions) (Object, error)
	update func(context.Context, Object, metav1.UpdateOptions) (Object, error)
	delete func(context.Context, Object, metav1.DeleteOptions) error

	*store
}

// NewKind binds a Definition. Its cache runs under registry, and ends with ctx.
func NewKind[T Object, L runtime.Object, C Client[T, L]](
	ctx context.Context, registry *optional.Registry, typer runtime.ObjectTyper, client func(namespace string) C, def Definition[T],
) *Kind {
	k := &Kind{
		CRD:  def.CRD,
		spec: func(obj Object) any { return def.Spec(obj.(T)) },
		create: func(ctx context.Context, obj Object, opts metav1.CreateOptions) (Object, error) {
			return client(obj.GetNamespace()).Create(ctx, obj.(T), opts)
		},
		update: func(ctx context.Context, obj Object, opts metav1.UpdateOptions) (Object, error) {
			return client(obj.GetNamespace()).Update(ctx, obj.(T), opts)
		},
		delete: func(ctx context.Context, obj Object, opts metav1.DeleteOptions) error {
			return client(obj.GetNamespace()).Delete(ctx, obj.GetName(), opts)
		},
	}
	example := reflect.New(reflect.TypeFor[T]().Elem()).Interface().(Object)
	gvks, _, err := typer.ObjectKinds(example)
	informer.Must(err)
	k.GVK, k.idPrefix = gvks[0], gvks[0].GroupKind().String()+"/"
	if def.Carry != nil {
		k.carry = func(to, from, want Object) { def.Carry(to.(T), from.(T), want.(T)) }
	}
	if def.Template != nil {
		k.template = func(obj Object) any { return def.Template(obj.(T)) }
		k.keepTemplate = func(to, from Object) { def.KeepTemplate(to.(T), from.(T)) }
	}
	if def.DropStatus != nil {
		k.dropStatus = func(obj Object) { def.DropStatus(obj.(T)) }
	}

	source := informer.SourceOf(example, client)
	source.LabelSelector, source.FieldSelector, source.Paged = def.LabelSelector, def.FieldSelector, def.Paged
	source.Transform = func(obj any) (any, error) { return k.trim(obj.(Object), def.Unowned), nil }
	k.store = newStore(ctx, registry, def.CRD, source, reflect.TypeFor[T]())
	k.statusDropped = def.DropStatus != nil
	return k
}

// Holds reports whether obj is of this kind.
func (k *Kind) Holds(obj Object) bool {
	return reflect.TypeOf(obj) == k.goType
}

// trim reduces an object that cannot be ours to its identity, which is enough to see a name clash.
// Of the managed fields, only the fact that we wrote the pod template remains.
func (k *Kind) trim(obj Object, keepWhole bool) Object {
	owner := metav1.GetControllerOfNoCopy(obj)
	if !keepWhole && (owner == nil || schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group != constants.KServeAPIGroupName) {
		stub := k.empty()
		*metaOf(stub) = identityOf(obj)
		return stub
	}
	if k.dropStatus != nil {
		k.dropStatus(obj)
	}
	ours := k.template != nil && wroteTemplate(obj)
	obj.SetManagedFields(nil)
	if ours {
		obj.SetManagedFields(ourTemplate)
	}
	return obj
}

var ourTemplate = []metav1.ManagedFieldsEntry{{
	Manager:  FieldManager,
	FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:spec":{"f:template":{}}}`)},
}}

// wroteTemplate tells a workload of ours whose record was lost from one that the old controller made.
func wroteTemplate(obj Object) bool {
	return slices.ContainsFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == FieldManager && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.Raw, []byte(`"f:template"`))
	})
}

func metaOf(obj Object) *metav1.ObjectMeta {
	return obj.GetObjectMeta().(*metav1.ObjectMeta)
}

func keyOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func copyOf(obj Object) Object {
	return obj.DeepCopyObject().(Object)
}

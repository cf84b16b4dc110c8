package testing

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientgotesting "k8s.io/client-go/testing"
	rtesting "knative.dev/pkg/reconciler/testing"
	"sigs.k8s.io/yaml"

	"modelwright.dev/modelwright/pkg/reconciler"
)

// Parse returns the object that a YAML text describes, in the namespace "ns" and with its name for a UID.
func Parse[T any](text string) *T {
	obj := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), obj); err != nil {
		panic(err)
	}
	meta := any(obj).(metav1.Object)
	if meta.GetNamespace() == "" {
		meta.SetNamespace("ns")
	}
	meta.SetUID(types.UID(meta.GetName()))
	return obj
}

// Settle reconciles key once, and returns the objects with those that it made or updated in their place.
// It is how a row starts from a steady state without spelling out hashes.
func Settle(t *testing.T, construct reconciler.Constructor, key string, objects ...runtime.Object) []runtime.Object {
	t.Helper()
	r, recorders, _ := MakeFactory(construct)(t, &rtesting.TableRow{Objects: objects})
	must(t, r.Reconcile(t.Context(), key))
	actions, err := recorders.ActionsByVerb()
	must(t, err)
	for _, create := range actions.Creates {
		objects = With(objects, create.GetObject())
	}
	for _, update := range actions.Updates {
		objects = With(objects, update.GetObject())
	}
	return objects
}

// With returns the objects, with these added or in place of their namesakes.
func With(objects []runtime.Object, replacements ...runtime.Object) []runtime.Object {
	return append(Without(objects, replacements...), replacements...)
}

// Without returns the objects, less the namesakes of these.
func Without(objects []runtime.Object, removed ...runtime.Object) []runtime.Object {
	id := func(obj runtime.Object) string { return gvkOf(obj).String() + obj.(metav1.Object).GetName() }
	return slices.DeleteFunc(slices.Clone(objects), func(obj runtime.Object) bool {
		return slices.ContainsFunc(removed, func(other runtime.Object) bool { return id(other) == id(obj) })
	})
}

// Edited returns a changed copy of the object of a type and name.
func Edited[T interface {
	runtime.Object
	metav1.Object
}](objects []runtime.Object, name string, edits ...func(T)) T {
	for _, obj := range objects {
		if typed, ok := obj.(T); ok && typed.GetName() == name {
			typed = typed.DeepCopyObject().(T)
			for _, edit := range edits {
				edit(typed)
			}
			return typed
		}
	}
	panic("no such object: " + name)
}

// Updates is a row's WantUpdates or WantStatusUpdates.
func Updates(objects ...runtime.Object) []clientgotesting.UpdateActionImpl {
	var updates []clientgotesting.UpdateActionImpl
	for _, obj := range objects {
		updates = append(updates, clientgotesting.UpdateActionImpl{Object: obj})
	}
	return updates
}

// Deletes is a row's WantDeletes, from "resource/name".
func Deletes(namespace string, refs ...string) []clientgotesting.DeleteActionImpl {
	var deletes []clientgotesting.DeleteActionImpl
	for _, ref := range refs {
		resource, name, _ := strings.Cut(ref, "/")
		deletes = append(deletes, clientgotesting.NewDeleteAction(schema.GroupVersionResource{Resource: resource}, namespace, name))
	}
	return deletes
}

// Patches is a row's WantPatches for one object.
func Patches(name string, patches ...string) []clientgotesting.PatchActionImpl {
	var actions []clientgotesting.PatchActionImpl
	for _, patch := range patches {
		actions = append(actions, clientgotesting.PatchActionImpl{Name: name, Patch: []byte(patch)})
	}
	return actions
}

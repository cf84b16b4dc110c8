package child

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"knative.dev/pkg/logging"

	"modelwright.dev/modelwright/pkg/optional"
)

// Mode says whether a Pass acts.
type Mode int

// Preview sends its writes as dry runs; Paused sends none.
const (
	Write Mode = iota
	Preview
	Paused
)

// Verb is what a Change does.
type Verb string

// Hold is the update of a pod template that has been put off.
const (
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
	Hold   Verb = "hold"
)

// Change is a write that a Pass made, or in another Mode would have made.
type Change struct {
	Verb          Verb
	Kind          *Kind
	Name          string
	Before, After Object
	// Restarts is set when the pod template changes.
	Restarts bool
}

// Pass converges the children of one parent, once.
type Pass struct {
	Mode Mode
	// Owns tells the parent's objects from everyone else's.
	Owns func(Object) bool
	// Wake asks for another pass.
	Wake func()
	// Records is updated in place. Without it, only kinds that the server stores as sent stay silent at rest.
	Records Records
	// Generation is the parent's.
	Generation int64
	// Frozen lets a pod template change only with the user's own edits.
	Frozen bool

	Changes []Change

	// applied lists the children that Prune need not look at.
	applied []string
}

// Result is where a child stands. Object may be set beside Err: it is then what was there before.
type Result struct {
	Object Object
	// Held means that the child keeps a pod template other than the one we want.
	Held bool
	Err  error
}

// Apply makes the cluster's object what we want. For a workload, basis fingerprints the user's
// share in its pod template: a held template is released when it changes.
func (p *Pass) Apply(ctx context.Context, k *Kind, want Object, basis string) Result {
	id := k.id(want.GetName())
	a := &attempt{Pass: p, kind: k, id: id, want: want, basis: basis, old: p.Records[id]}
	a.next, p.applied = a.old, append(p.applied, id)
	result := a.run(ctx)
	if p.Records != nil && p.Mode != Paused {
		if p.Records[id] = a.next; a.next.Want == "" && a.next.Rejected == "" && !a.next.Foreign {
			delete(p.Records, id)
		}
	}
	return result
}

// Prune deletes the objects of one kind that owner controls, but for those that
// the pass has applied or keep asks for.
func (p *Pass) Prune(ctx context.Context, k *Kind, owner metav1.Object, keep func(Object) bool) error {
	applied := func(name string) bool { return slices.Contains(p.applied, k.id(name)) }
	owned, err := k.indexed(byOwner, string(owner.GetUID()), applied)
	if errors.Is(err, optional.ErrNotInstalled) || errors.Is(err, optional.ErrSyncing) {
		return nil // The kind's arrival wakes every parent.
	}
	candidates := map[string]bool{}
	var errs []error
	prune := func(obj Object) {
		candidates[obj.GetName()] = true
		if obj.GetNamespace() == owner.GetNamespace() && !keep(obj) {
			errs = append(errs, p.Delete(ctx, k, obj))
		}
	}
	for _, obj := range owned {
		prune(obj)
	}
	// Records also know of children that the cache lacks: too new, stripped of their label, or gone.
	for id, rec := range p.Records {
		name, ok := k.nameIn(id)
		if !ok || candidates[name] || applied(name) {
			continue
		}
		unseen := k.empty()
		*metaOf(unseen) = metav1.ObjectMeta{Namespace: owner.GetNamespace(), Name: name}
		if keep(unseen) || p.Mode == Paused {
			continue
		}
		obj, err := p.Find(ctx, k, keyOf(unseen), rec.Want != "")
		if obj != nil && p.Owns(obj) {
			prune(obj)
		} else if err == nil {
			k.outside.Release(keyOf(unseen))
			delete(p.Records, id)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Delete removes an object if it is ours, and only that very object.
func (p *Pass) Delete(ctx context.Context, k *Kind, obj Object) error {
	if obj == nil || !p.Owns(obj) || obj.GetDeletionTimestamp() != nil {
		return nil
	}
	// Without writes the object stays, so a pass may come upon it again.
	if slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Verb == Delete && c.Kind == k && keyOf(c.Before) == keyOf(obj) }) {
		return nil
	}
	id := k.id(obj.GetName())
	if p.Mode == Write {
		err := k.delete(ctx, obj, metav1.DeleteOptions{
			Preconditions:     &metav1.Preconditions{UID: ptr.To(obj.GetUID())},
			PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting %s: %w", id, err)
		}
		k.remember(obj, true)
		delete(p.Records, id)
	}
	p.note(ctx, Change{Verb: Delete, Kind: k, Name: obj.GetName(), Before: obj}, false)
	return nil
}

// Find looks in the cache and, if asked to look further, beyond its selector.
func (p *Pass) Find(ctx context.Context, k *Kind, key types.NamespacedName, further bool) (Object, error) {
	obj, err := k.Get(key)
	if obj != nil || err != nil || !further || k.source.LabelSelector == "" {
		return obj, err
	}
	obj, err = k.outside.Get(ctx, key)
	if obj == nil || p.Owns(obj) {
		k.outside.Release(key)
	}
	return obj, err
}

func (p *Pass) note(ctx context.Context, change Change, drift bool) {
	p.Changes = append(p.Changes, change)
	if p.Mode == Write && change.Verb != Hold {
		countWrite(ctx, change.Kind, change.Verb, drift)
		level := zap.InfoLevel
		if change.Verb == Create && !drift {
			level = zap.DebugLevel // A new child is its own record.
		}
		logging.FromContext(ctx).Logw(level, "Wrote a child", "verb", change.Verb, "child", change.Kind.id(change.Name), "drift", drift)
	}
}

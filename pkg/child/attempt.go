package child

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"modelwright.dev/modelwright/pkg/optional"
)

// attempt is one Apply.
type attempt struct {
	*Pass
	kind      *Kind
	id, basis string
	want      Object
	old, next record
}

func (a *attempt) run(ctx context.Context) Result {
	key := keyOf(a.want)
	live, err := a.Find(ctx, a.kind, key, a.old.Foreign || a.Mode != Write)
	if errors.Is(err, optional.ErrNotInstalled) {
		a.next = record{}
		return Result{Err: &Error{ReasonNotInstalled, fmt.Sprintf("%s needs the CRD %s, which this cluster does not serve", a.id, a.kind.CRD)}}
	}
	if err == nil && live == nil {
		result := a.create(ctx)
		if !apierrors.IsAlreadyExists(result.Err) {
			return result
		}
		if live, err = a.Find(ctx, a.kind, key, true); err == nil && live == nil {
			return result // The cache is behind, and its next event brings us back.
		}
	}
	switch {
	case err != nil:
		return Result{Err: fmt.Errorf("%s: %w", a.id, err)}
	case !a.Owns(live):
		a.next = record{Foreign: true}
		a.kind.followClash(key, a.Wake)
		return Result{Err: &Error{ReasonNotOwned, a.id + " already exists and belongs to someone else; remove or rename it"}}
	case live.GetDeletionTimestamp() != nil:
		return Result{}
	}
	return a.converge(ctx, live)
}

func (a *attempt) create(ctx context.Context) Result {
	created, err := a.send(ctx, Change{Verb: Create, After: a.want}, a.old.Want != "")
	if created != nil {
		a.settle(a.want, Hash(a.kind.spec(a.want)), a.hashLive(created))
	}
	return Result{Object: created, Err: err}
}

func (a *attempt) converge(ctx context.Context, live Object) Result {
	hold, err := a.decideHold(ctx, live)
	if err != nil {
		return Result{Object: live, Err: err}
	}
	want := a.want
	if hold.held {
		a.note(ctx, Change{Verb: Hold, Kind: a.kind, Name: want.GetName(), Before: live, After: hold.previewed, Restarts: true}, false)
		want = copyOf(want)
		a.kind.keepTemplate(want, live)
	}

	wantHash, liveHash := Hash(a.kind.spec(want)), a.hashLive(live)
	current, err := a.reconcile(ctx, want, live, hold.previewed, wantHash, liveHash)
	if current == nil {
		return Result{Object: live, Held: hold.held, Err: err}
	}
	if current != live {
		liveHash = a.hashLive(current)
	}
	a.settle(want, wantHash, liveHash)
	if hold.held {
		a.next.Template, a.next.HeldAt = hold.template, hold.generation
	}
	return Result{Object: current, Held: hold.held}
}

// reconcile returns the object once it is as we want it, and nil if it is not.
func (a *attempt) reconcile(ctx context.Context, want, live, previewed Object, wantHash, liveHash string) (Object, error) {
	meta, sameMeta := a.mergeMeta(live)
	if sameMeta && (wantHash == liveHash || wantHash == a.old.Want && liveHash == a.old.Live) {
		return live, nil
	}

	next := a.successor(want, live, meta)
	if sameMeta && a.old.Want == "" && a.Mode != Paused {
		// With no record, only the server can tell its own defaults from a difference.
		if previewed == nil || want != a.want {
			var err error
			if previewed, err = a.dryRun(ctx, next); err != nil {
				return nil, err
			}
		}
		if a.hashLive(previewed) == liveHash {
			return live, nil
		}
	}
	return a.send(ctx, Change{Verb: Update, Before: live, After: next}, wantHash == a.old.Want && liveHash != a.old.Live)
}

// mergeMeta returns live's metadata with our keys and our owner set, and whether it had them already.
func (a *attempt) mergeMeta(live Object) (metav1.ObjectMeta, bool) {
	ours := a.old.keysOn(live)
	meta := *metaOf(live)
	meta.ManagedFields = nil
	meta.Labels = mergeKeys(meta.Labels, a.want.GetLabels(), ours.Labels)
	meta.Annotations = mergeKeys(meta.Annotations, a.want.GetAnnotations(), ours.Annotations)
	same := maps.Equal(meta.Labels, live.GetLabels()) && maps.Equal(meta.Annotations, live.GetAnnotations())

	owner, current := metav1.GetControllerOf(a.want), metav1.GetControllerOf(live)
	if owner != nil && current != nil && owner.UID != current.UID {
		others := slices.DeleteFunc(slices.Clone(meta.OwnerReferences), func(ref metav1.OwnerReference) bool { return ref.UID == current.UID })
		meta.OwnerReferences, same = slices.Concat(others, []metav1.OwnerReference{*owner}), false
	}
	return meta, same
}

func mergeKeys(live, want map[string]string, ours []string) map[string]string {
	merged := make(map[string]string, len(live))
	maps.Copy(merged, live)
	for _, key := range ours {
		delete(merged, key)
	}
	maps.Copy(merged, want)
	return merged
}

// successor is the object to send in place of live.
func (a *attempt) successor(want, live Object, meta metav1.ObjectMeta) Object {
	next := copyOf(want)
	*metaOf(next) = meta
	if a.kind.carry != nil {
		a.kind.carry(next, live, a.want)
	}
	return next
}

// hashLive hashes the server's spec, blind to the fields that others own.
func (a *attempt) hashLive(live Object) string {
	if a.kind.carry != nil {
		live = copyOf(live)
		a.kind.carry(live, a.want, a.want)
	}
	return Hash(a.kind.spec(live))
}

func (a *attempt) settle(want Object, wantHash, liveHash string) {
	a.next = record{Want: wantHash, Live: liveHash, keys: keysOf(want)}
	if a.kind.template != nil {
		a.next.Template, a.next.Basis = Hash(a.kind.template(want)), a.basis
	}
}

// send makes one write, unless the server has already called that very write invalid.
// A paused pass gets no object and no error.
func (a *attempt) send(ctx context.Context, change Change, drift bool) (Object, error) {
	change.Kind, change.Name = a.kind, a.want.GetName()
	fingerprint := func() string {
		return Hash(change.Verb, a.want.GetLabels(), a.want.GetAnnotations(), a.kind.spec(change.After))
	}
	if a.old.Rejected != "" && a.old.Rejected == fingerprint() {
		return nil, &Error{ReasonInvalid, a.old.Message}
	}
	if a.Mode == Paused {
		a.note(ctx, change, drift)
		return nil, nil
	}

	var dryRun []string
	if a.Mode == Preview {
		dryRun = []string{metav1.DryRunAll}
	}
	var stored Object
	var err error
	if change.Verb == Create {
		stored, err = a.kind.create(ctx, change.After, metav1.CreateOptions{FieldManager: FieldManager, DryRun: dryRun})
	} else {
		stored, err = a.kind.update(ctx, change.After, metav1.UpdateOptions{FieldManager: FieldManager, DryRun: dryRun})
	}
	if err != nil {
		err = classify(a.id, err)
		if !Retryable(err) {
			a.next.Rejected, a.next.Message = fingerprint(), err.Error()
		}
		return nil, err
	}

	stored = a.kind.trim(stored, true)
	if a.Mode == Write {
		a.kind.remember(stored, false)
	}
	change.After = stored
	change.Restarts = change.Before != nil && a.kind.template != nil && !a.sameTemplate(change.Before, stored)
	a.note(ctx, change, drift)
	return stored, nil
}

func (a *attempt) dryRun(ctx context.Context, next Object) (Object, error) {
	previewed, err := a.kind.update(ctx, next, metav1.UpdateOptions{FieldManager: FieldManager, DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return nil, classify(a.id, err)
	}
	return a.kind.trim(previewed, true), nil
}

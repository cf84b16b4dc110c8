package planner

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"modelwright.dev/modelwright/pkg/internal/child"
	"modelwright.dev/modelwright/pkg/internal/failure"
)

// State is what is known of a parent's children.
type State struct {
	Kinds child.Kinds
	// Children has an entry for each desired child, and for each other that the parent owns or has a record of.
	Children map[ID]*Observed
	Records  child.Records
	Pods     []*corev1.Pod
	Paused   bool
	Now      time.Time
}

// Observed is what the cluster has under one child's name.
type Observed struct {
	// Object is nil if nothing has the name, or if Err kept it from being read.
	Object child.Object
	Ours   bool
	Err    error
	// Unsynced is set beside Err while the kind's cache has not synced, which makes the child wait rather than fail.
	Unsynced *Wait
	// RetryAt is when a write that the server called invalid may be sent again.
	RetryAt time.Time

	// These fields hold the server's answers to this reconcile's steps.
	written bool
	failed  error
	dryRuns map[string]dryRun
	// A scale has fields of its own, because it is sent even after another write has been made or has failed.
	scaled      bool
	scaleFailed error

	hashCache  hashCache
	stampCache stampCache
}

type dryRun struct {
	object child.Object
	err    error
}

// hashCache keeps the plans of one reconcile from hashing the same objects again.
type hashCache struct {
	want, live     child.Object
	wanted, actual child.Hashes
}

func (o *Observed) hashes(kind *child.Kind, want child.Object) (wanted, actual child.Hashes) {
	h := &o.hashCache
	if h.want != want {
		*h = hashCache{want: want, wanted: kind.HashWanted(want)}
	}
	if h.live != o.Object && o.Object != nil {
		h.live = o.Object
		h.actual = kind.HashLive(o.Object, want)
	}
	return h.wanted, h.actual
}

// stampCache keeps the plans of one reconcile from parsing the same stamp again.
type stampCache struct {
	live  child.Object
	stamp child.TemplateRecord
}

// stamp returns the stamp of a workload that exists.
func (o *Observed) stamp() child.TemplateRecord {
	if o.stampCache.live != o.Object {
		o.stampCache = stampCache{live: o.Object, stamp: child.StampOf(o.Object)}
	}
	return o.stampCache.stamp
}

// Live returns a child if it exists and is ours.
func (s *State) Live(id ID) child.Object {
	o := s.Children[id]
	if o != nil && o.Ours {
		return o.Object
	}
	return nil
}

// Live returns the child of type T with that name, if it exists and is ours.
func Live[T child.Object](s *State, name string) T {
	live, _ := s.Live(Named[T](name)).(T)
	return live
}

// Found returns the object that has a child's name, or nil. Unlike Live, it also returns one that is not ours,
// such as an orphan that a restore has left and that is yet to be adopted.
func (s *State) Found(id ID) child.Object {
	o := s.Children[id]
	if o == nil {
		return nil
	}
	return o.Object
}

// Written reports whether this reconcile has written a child.
func (s *State) Written(id ID) bool {
	o := s.Children[id]
	return o != nil && o.written
}

// Refused reports whether the server has turned down a child's last write in this reconcile, or called it invalid in an earlier one.
func (s *State) Refused(id ID) bool {
	o := s.Children[id]
	if o == nil {
		return false
	}
	for _, answer := range o.dryRuns {
		if answer.err != nil {
			return true
		}
	}
	return o.failed != nil || s.Record(id).Rejected != ""
}

// Drifted reports whether a child is missing, or has another spec than we left it with.
func (s *State) Drifted(want child.Object) bool {
	id := IDOf(want)
	live := s.Live(id)
	if live == nil {
		return true
	}
	actual := s.Kinds.Of(id.Type).HashLive(live, want)
	return actual.Spec != s.Record(id).Live
}

// Record returns what the parent remembers of a child.
func (s *State) Record(id ID) child.Record {
	return s.Records[s.Describe(id)]
}

// Describe names a child in messages and in the records.
func (s *State) Describe(id ID) string {
	return s.Kinds.Of(id.Type).ID(id.Name)
}

// Owned lists the children that are ours, in the order in which to delete them.
func (s *State) Owned() []child.Object {
	var owned []child.Object
	for _, o := range s.Children {
		if o.Ours {
			owned = append(owned, o.Object)
		}
	}
	rank := func(obj child.Object) int { return slices.Index(s.Kinds, s.Kinds.Of(IDOf(obj).Type)) }
	slices.SortFunc(owned, func(a, b child.Object) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.GetName(), b.GetName()))
	})
	return owned
}

// Answer updates the state with the server's answer to a step, so that the next plan starts from it.
// It returns err, or an error of its own if the server has stored something that we cannot use.
func (s *State) Answer(step Step, stored child.Object, err error) error {
	observed := s.Children[step.ID]
	key := s.Describe(step.ID)
	if err == nil && step.Verb == Update && lostController(step.Object, stored) {
		err = &failure.Error{
			Reason:  failure.ReasonInvalid,
			Message: key + ": the server stores it without its owner reference; exempt it from the policy that removes that",
		}
	}
	switch {
	case step.Verb == DryRun:
		if observed.dryRuns == nil {
			observed.dryRuns = map[string]dryRun{}
		}
		observed.dryRuns[step.fingerprint] = dryRun{stored, err}
	case step.Verb == Scale && err != nil:
		observed.scaleFailed = err
	case step.Verb == Scale:
		observed.Object = stored
		observed.scaled = true
	case err != nil:
		observed.failed = err
	case step.Verb == Delete:
		// A finalizer keeps a deleted object, and the server then answers with it.
		observed.Object = stored
		observed.Ours = stored != nil
		observed.written = true
		delete(s.Records, key)
	default:
		observed.Object = stored
		observed.Ours = !lostController(step.Object, stored)
		observed.written = true
		s.Records[key] = step.settle()
	}
	return err
}

// lostController reports whether a mutating policy has removed the controller reference that we sent.
func lostController(sent, stored child.Object) bool {
	return metav1.GetControllerOfNoCopy(sent) != nil && metav1.GetControllerOfNoCopy(stored) == nil
}

package reconciler

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"modelwright.dev/modelwright/pkg/informer"
)

// echoes tells the events that a pass's own writes cause from news. A pass has acted on the server's
// answer to each write, so another pass for the event would find nothing to do.
type echoes struct {
	mu sync.Mutex
	// known holds the newest version of an object that a pass has acted on, until the cache shows it.
	known map[types.UID]uint64
	// early has an entry for each running pass. An event may outrun the answer, so it waits here for the end.
	early map[types.NamespacedName][]event
}

// event holds an object as it is after a change, or as it was last seen.
type event struct {
	metav1.Object
	gone bool
}

func newEchoes() *echoes {
	return &echoes{known: map[types.UID]uint64{}, early: map[types.NamespacedName][]event{}}
}

// begin marks the start of a pass. A key has one at a time.
func (e *echoes) begin(key types.NamespacedName) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.early[key] = nil
}

func (e *echoes) expect(obj metav1.Object) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.known[obj.GetUID()] = informer.Version(obj)
}

// end reports whether news came during the pass.
func (e *echoes) end(key types.NamespacedName) (news bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	news = len(slices.DeleteFunc(e.early[key], e.consume)) > 0
	delete(e.early, key)
	return news
}

// hear reports whether an event calls for a pass now.
func (e *echoes) hear(key types.NamespacedName, heard event) (news bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if early, running := e.early[key]; running {
		e.early[key] = append(early, heard)
		return false
	}
	return !e.consume(heard)
}

func (e *echoes) consume(heard event) (echo bool) {
	version, known := informer.Version(heard), e.known[heard.GetUID()]
	if heard.gone || version >= known {
		delete(e.known, heard.GetUID())
	}
	return !heard.gone && version != 0 && version <= known
}

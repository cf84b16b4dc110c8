package child

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"modelwright.dev/modelwright/pkg/informer"
)

// writeMemory bounds how long a write outranks a cache that never shows it, as when an object
// is made and deleted while the watch is down.
const writeMemory = 30 * time.Second

// write is one of ours that the cache has yet to show.
type write struct {
	object  Object
	deleted bool
	expiry  *time.Timer
}

// remember overlays the cache with a write. The event for it may have come first.
func (s *store) remember(obj Object, deleted bool) {
	key := keyOf(obj)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(key)
	if !deleted && informer.Version(obj) <= s.seen {
		return
	}
	w := &write{object: obj, deleted: deleted}
	w.expiry = time.AfterFunc(writeMemory, func() { s.expire(key, w) })
	s.written[key] = w
}

// forget needs the lock held.
func (s *store) forget(key types.NamespacedName) {
	if w, ok := s.written[key]; ok {
		w.expiry.Stop()
		delete(s.written, key)
	}
}

// expire gives up on a write. To the handlers the object is gone, since the cache never showed it.
func (s *store) expire(key types.NamespacedName, w *write) {
	s.mu.Lock()
	current := s.written[key] == w
	if current {
		s.forget(key)
	}
	s.mu.Unlock()
	if current {
		s.notify(w.object, nil)
	}
}

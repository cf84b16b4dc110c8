package informer

import (
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Version orders the writes to one kind of object. It is 0 where the server gives no number.
func Version(obj metav1.Object) uint64 {
	version, _ := strconv.ParseUint(obj.GetResourceVersion(), 10, 64)
	return version
}

// Writes tells when a cached object is older than our own last write to it.
// Acting on such a copy would repeat that write. The zero value is ready to use.
type Writes struct {
	versions sync.Map // types.UID → uint64
}

// Note records the server's answer to a write.
func (w *Writes) Note(written metav1.Object) {
	w.versions.Store(written.GetUID(), Version(written))
}

// Stale reports whether the cache has yet to show a noted write.
func (w *Writes) Stale(cached metav1.Object) bool {
	written, ok := w.versions.Load(cached.GetUID())
	if ok && Version(cached) < written.(uint64) {
		return true
	}
	w.Forget(cached.GetUID())
	return false
}

// Forget drops what is known of an object that is gone.
func (w *Writes) Forget(uid types.UID) {
	w.versions.Delete(uid)
}

package child

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"modelwright.dev/modelwright/pkg/informer"
	"modelwright.dev/modelwright/pkg/optional"
)

const (
	byOwner = "owner"

	// writeMemory bounds how long a write outranks a cache that never shows it, as when an object
	// is made and deleted while the watch is down.
	writeMemory = 30 * time.Second
)

// store is a kind's cache, overlaid with those of our writes that it has yet to show.
type store struct {
	cache  *optional.Cache
	source informer.Source
	// outside holds objects that the cache's selector hides but whose name we need.
	outside *informer.Named[Object]

	mu       sync.Mutex
	seen     uint64
	written  map[types.NamespacedName]write
	clashes  map[types.NamespacedName]func()
	handlers []func(before, after Object)
}

type write struct {
	object  Object
	deleted bool
}

func newStore(ctx context.Context, registry *optional.Registry, crd string, source informer.Source) *store {
	s := &store{source: source, written: map[types.NamespacedName]write{}, clashes: map[types.NamespacedName]func(){}}
	s.outside = informer.NewNamed[Object](ctx, source, s.clashChanged)
	s.cache = registry.Register(crd, func() cache.SharedIndexInformer {
		inf := source.Informer(metav1.NamespaceAll, cache.Indexers{
			cache.NamespaceIndex: cache.MetaNamespaceIndexFunc,
			byOwner: func(obj any) ([]string, error) {
				if owner := metav1.GetControllerOfNoCopy(obj.(Object)); owner != nil {
					return []string{string(owner.UID)}, nil
				}
				return nil, nil
			},
		})
		informer.OnChange(inf, s.observe)
		return inf
	})
	return s
}

// OnChange calls handle for every event, with nil for a side that does not exist.
func (s *store) OnChange(handle func(before, after Object)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers = append(s.handlers, handle)
}

// Get returns the object, which the caller must not change, or nil.
func (s *store) Get(key types.NamespacedName) (Object, error) {
	// The overlay is read first: an entry leaves it only once the cache has caught up.
	s.mu.Lock()
	w, recent := s.written[key]
	s.mu.Unlock()
	indexer, err := s.cache.Indexer()
	if err != nil {
		return nil, err
	}
	item, _, _ := indexer.GetByKey(key.String())
	cached, _ := item.(Object)
	switch {
	case !recent:
		return cached, nil
	case w.deleted && (cached == nil || cached.GetUID() == w.object.GetUID()):
		return nil, nil
	case w.deleted, cached != nil && informer.Version(cached) >= informer.Version(w.object):
		return cached, nil
	}
	return w.object, nil
}

// InNamespace returns the objects of one namespace, or of all (""), by name.
func (s *store) InNamespace(namespace string) ([]Object, error) {
	if namespace != metav1.NamespaceAll {
		return s.indexed(cache.NamespaceIndex, namespace)
	}
	indexer, err := s.cache.Indexer()
	if err != nil {
		return nil, err
	}
	var all []Object
	for _, item := range indexer.List() {
		all = append(all, item.(Object))
	}
	return all, nil
}

func (s *store) indexed(index, value string) ([]Object, error) {
	indexer, err := s.cache.Indexer()
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, cached := range informer.Indexed[Object](indexer, index, value) {
		if current, _ := s.Get(keyOf(cached)); current != nil {
			objects = append(objects, current)
		}
	}
	slices.SortFunc(objects, func(a, b Object) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return objects, nil
}

// remember overlays the cache with a write. The event for it may have come first.
func (s *store) remember(obj Object, deleted bool) {
	key := keyOf(obj)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !deleted && informer.Version(obj) <= s.seen {
		delete(s.written, key)
		return
	}
	w := write{obj, deleted}
	s.written[key] = w
	time.AfterFunc(writeMemory, expiry(s, key, informer.Version(obj), deleted))
}

// expiry is apart from remember so that its timer does not keep the object in memory.
func expiry(s *store, key types.NamespacedName, version uint64, deleted bool) func() {
	return func() {
		s.mu.Lock()
		w, ok := s.written[key]
		expired := ok && w.deleted == deleted && informer.Version(w.object) == version
		if expired {
			delete(s.written, key)
		}
		s.mu.Unlock()
		if expired {
			s.notify(w.object, w.object)
		}
	}
}

func (s *store) observe(before, after Object) {
	obj := cmp.Or(after, before)
	key, version := keyOf(obj), informer.Version(obj)
	s.mu.Lock()
	s.seen = max(s.seen, version)
	if w, ok := s.written[key]; ok {
		gone := after == nil || after.GetDeletionTimestamp() != nil || after.GetUID() != w.object.GetUID()
		if version >= informer.Version(w.object) && (gone || !w.deleted) {
			delete(s.written, key)
		}
	}
	s.mu.Unlock()
	s.clashChanged(key, after != nil)
	s.notify(before, after)
}

func (s *store) notify(before, after Object) {
	s.mu.Lock()
	handlers := s.handlers
	s.mu.Unlock()
	for _, handle := range handlers {
		handle(before, after)
	}
}

// followClash calls wake whenever the foreign object that holds a name we need changes or goes.
func (s *store) followClash(key types.NamespacedName, wake func()) {
	s.mu.Lock()
	_, followed := s.clashes[key]
	s.clashes[key] = wake
	s.mu.Unlock()
	if !followed {
		wake() // It may have gone since the caller looked.
	}
}

func (s *store) clashChanged(key types.NamespacedName, exists bool) {
	s.mu.Lock()
	wake := s.clashes[key]
	if !exists {
		delete(s.clashes, key)
	}
	s.mu.Unlock()
	if wake == nil {
		return
	}
	if !exists {
		s.outside.Release(key)
	}
	wake()
}

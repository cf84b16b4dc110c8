package child

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"modelwright.dev/modelwright/pkg/informer"
	"modelwright.dev/modelwright/pkg/optional"
)

const (
	byOwner     = "owner"
	byOwnerKind = "ownerKind"
)

// store is a kind's cache, overlaid with those of our writes that it has yet to show.
type store struct {
	goType reflect.Type
	cache  *optional.Cache
	source informer.Source
	// outside holds objects that the cache's selector hides but whose name we need.
	outside *informer.Named[Object]
	// statusDropped means that many events change nothing that is cached.
	statusDropped bool

	mu       sync.Mutex
	seen     uint64
	written  map[types.NamespacedName]*write
	clashes  map[types.NamespacedName]func()
	handlers []func(before, after metav1.Object)
}

func newStore(ctx context.Context, registry *optional.Registry, crd string, source informer.Source, goType reflect.Type) *store {
	s := &store{goType: goType, source: source, written: map[types.NamespacedName]*write{}, clashes: map[types.NamespacedName]func(){}}
	s.outside = informer.NewNamed[Object](ctx, source, s.clashChanged)
	if crd == "" {
		source.Transform = packing(source.Transform)
	}
	s.cache = registry.Register(crd, func() cache.SharedIndexInformer {
		inf := source.Informer(metav1.NamespaceAll, cache.Indexers{
			cache.NamespaceIndex: cache.MetaNamespaceIndexFunc,
			byOwner:              indexOwner(func(_ string, owner *metav1.OwnerReference) string { return string(owner.UID) }),
			byOwnerKind:          indexOwner(func(namespace string, owner *metav1.OwnerReference) string { return namespace + "/" + owner.Kind }),
		})
		informer.OnChange(inf, s.observe)
		return inf
	})
	return s
}

func indexOwner(value func(namespace string, owner *metav1.OwnerReference) string) cache.IndexFunc {
	return func(entry any) ([]string, error) {
		obj := entry.(metav1.Object)
		if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
			return []string{value(obj.GetNamespace(), owner)}, nil
		}
		return nil, nil
	}
}

func (s *store) empty() Object {
	return reflect.New(s.goType.Elem()).Interface().(Object)
}

// OnChange calls handle for every event, with nil for a side that does not exist.
func (s *store) OnChange(handle func(before, after Object)) {
	s.OnChangeBriefly(func(before, after metav1.Object) { handle(s.unpack(before), s.unpack(after)) })
}

// OnChangeBriefly is a cheaper OnChange, for a handler that needs no more than an object's identity,
// version and controller.
func (s *store) OnChangeBriefly(handle func(before, after metav1.Object)) {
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
	cached, _ := item.(metav1.Object)
	switch {
	case !recent:
		return s.unpack(cached), nil
	case w.deleted && (cached == nil || cached.GetUID() == w.object.GetUID()):
		return nil, nil
	case w.deleted, cached != nil && informer.Version(cached) >= informer.Version(w.object):
		return s.unpack(cached), nil
	}
	return w.object, nil
}

// InNamespace returns the objects of one namespace, or of all (""), by name.
func (s *store) InNamespace(namespace string) ([]Object, error) {
	if namespace != metav1.NamespaceAll {
		return s.indexed(cache.NamespaceIndex, namespace, nil)
	}
	indexer, err := s.cache.Indexer()
	if err != nil {
		return nil, err
	}
	var all []Object
	for _, item := range indexer.List() {
		all = append(all, s.unpack(item.(metav1.Object)))
	}
	return all, nil
}

// OwnedByKind returns the objects of a namespace whose controller is of the given kind, by name.
func (s *store) OwnedByKind(namespace, kind string) ([]Object, error) {
	return s.indexed(byOwnerKind, namespace+"/"+kind, nil)
}

// indexed leaves out, before it pays for them, the objects whose name skip reports.
func (s *store) indexed(index, value string, skip func(name string) bool) ([]Object, error) {
	indexer, err := s.cache.Indexer()
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, cached := range informer.Indexed[metav1.Object](indexer, index, value) {
		if skip != nil && skip(cached.GetName()) {
			continue
		}
		if current, _ := s.Get(keyOf(cached)); current != nil {
			objects = append(objects, current)
		}
	}
	slices.SortFunc(objects, func(a, b Object) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return objects, nil
}

func (s *store) observe(before, after metav1.Object) {
	obj := cmp.Or(after, before)
	key, version := keyOf(obj), informer.Version(obj)
	s.mu.Lock()
	s.seen = max(s.seen, version)
	w, awaited := s.written[key]
	if awaited {
		gone := after == nil || after.GetDeletionTimestamp() != nil || after.GetUID() != w.object.GetUID()
		if version >= informer.Version(w.object) && (gone || !w.deleted) {
			s.forget(key)
		}
	}
	s.mu.Unlock()
	// After a relist, "no change" may hide that someone has undone our write.
	if s.statusDropped && !awaited && before != nil && after != nil && s.sameButForVersion(before, after) {
		return
	}
	s.clashChanged(key, after != nil)
	s.notify(before, after)
}

func (s *store) sameButForVersion(before, after metav1.Object) bool {
	earlier := copyOf(s.unpack(before))
	earlier.SetResourceVersion(after.GetResourceVersion())
	return equality.Semantic.DeepEqual(earlier, s.unpack(after))
}

func (s *store) notify(before, after metav1.Object) {
	s.mu.Lock()
	handlers := s.handlers
	s.mu.Unlock()
	for _, handle := range handlers {
		handle(before, after)
	}
}

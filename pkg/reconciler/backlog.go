package reconciler

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// gather is how long a key waits for more events about the same object, such as its other
	// Deployment becoming available, so that they cost one status write between them.
	gather = 100 * time.Millisecond
	// slotTimeout frees the slot of a reconcile that hangs, so that it delays no other.
	slotTimeout = time.Second
)

// backlog holds keys back, and feeds a work queue only as fast as that drains. Knative's two lanes end
// in one unbounded queue, so only a key that never entered it can be overtaken.
type backlog struct {
	arrived chan struct{}
	slots   chan struct{}

	mu      sync.Mutex
	waiting []waitingKey
	queued  sets.Set[types.NamespacedName]
	fed     map[types.NamespacedName]*time.Timer
}

type waitingKey struct {
	key types.NamespacedName
	due time.Time
}

func newBacklog(slots int) *backlog {
	return &backlog{
		arrived: make(chan struct{}, 1),
		slots:   make(chan struct{}, slots),
		queued:  sets.New[types.NamespacedName](),
		fed:     map[types.NamespacedName]*time.Timer{},
	}
}

func (b *backlog) add(key types.NamespacedName) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queued.Has(key) {
		return
	}
	b.queued.Insert(key)
	b.waiting = append(b.waiting, waitingKey{key, time.Now().Add(gather)})
	select {
	case b.arrived <- struct{}{}:
	default:
	}
}

func (b *backlog) len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting)
}

// feed passes keys to enqueue, oldest first, until ctx ends. Each takes a slot until done is called for it.
func (b *backlog) feed(ctx context.Context, enqueue func(types.NamespacedName)) {
	for {
		select {
		case b.slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		for b.len() == 0 {
			select {
			case <-b.arrived:
			case <-ctx.Done():
				return
			}
		}
		enqueue(b.take())
	}
}

func (b *backlog) take() types.NamespacedName {
	b.mu.Lock()
	next := b.waiting[0]
	b.mu.Unlock()
	time.Sleep(time.Until(next.due))

	b.done(next.key) // A key holds one slot at most.
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = b.waiting[1:]
	b.queued.Delete(next.key)
	b.fed[next.key] = time.AfterFunc(slotTimeout, func() { b.done(next.key) })
	return next.key
}

func (b *backlog) done(key types.NamespacedName) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if timeout, ok := b.fed[key]; ok {
		timeout.Stop()
		delete(b.fed, key)
		<-b.slots
	}
}

package reconciler

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// slots is a semaphore whose holders are keys, and lose their place after a timeout.
type slots struct {
	taken   chan struct{}
	timeout time.Duration

	mu      sync.Mutex
	holders map[types.NamespacedName]*time.Timer
}

func newSlots(count int, timeout time.Duration) *slots {
	return &slots{taken: make(chan struct{}, count), timeout: timeout, holders: map[types.NamespacedName]*time.Timer{}}
}

// reserve waits for a slot, and reports whether it got one before ctx ended.
func (s *slots) reserve(ctx context.Context) bool {
	select {
	case s.taken <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// assign gives the reserved slot to key, in place of any that it holds.
func (s *slots) assign(key types.NamespacedName) {
	s.release(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holders[key] = time.AfterFunc(s.timeout, func() { s.release(key) })
}

func (s *slots) release(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if timeout, ok := s.holders[key]; ok {
		timeout.Stop()
		delete(s.holders, key)
		<-s.taken
	}
}

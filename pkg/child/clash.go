package child

import "k8s.io/apimachinery/pkg/types"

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

package cluster

import "sync"

// slots knows which slot has each key's last value in parts. It is safe for concurrent use.
type slots struct {
	mu sync.Mutex
	// seen has the last manifests that were read, and unread our own that are later.
	seen, unread map[string]manifest
}

func newSlots() *slots { return &slots{seen: map[string]manifest{}, unread: map[string]manifest{}} }

// take returns the other slot, for a value that is about to be written.
func (s *slots) take(key, digest string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, own := s.unread[key]
	if !own {
		last = s.seen[key]
	}
	s.unread[key] = manifest{Slot: last.Slot ^ 1, Digest: digest}
	return last.Slot ^ 1
}

func (s *slots) read(key string, m manifest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen[key] = m; s.unread[key].Digest == m.Digest && s.unread[key].Slot == m.Slot {
		delete(s.unread, key)
	}
}

// forgetUnread follows a failed write, whose manifests may never be read.
func (s *slots) forgetUnread() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.unread)
}

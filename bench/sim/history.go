package sim

import (
	"sync"
	"time"
)

// maxHistoryBytes bounds the stored conversations, because Responses stores every request unless told not to.
const maxHistoryBytes = 64 << 20

// stored is a conversation that the provider holds, up to and including one reply.
type stored struct {
	// turns are its messages or items. The last replied of them are the reply.
	turns   []node
	replied int
	// opening, fingerprint and used belong to a Messages thread: the request that created it, what continuations
	// must repeat, and when it was last used.
	opening     node
	fingerprint digest
	used        time.Time

	ids  []string
	size int
}

// history holds the newest stored conversations.
type history struct {
	mu    sync.Mutex
	byID  map[string]*stored
	items map[string]node
	queue []*stored
	size  int
}

func (h *history) reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.byID, h.items, h.queue, h.size = nil, nil, nil, 0
}

func (s *stored) reply() []node { return s.turns[len(s.turns)-s.replied:] }

// put stores a conversation under its ids, and its reply's items under theirs.
func (h *history) put(s *stored) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byID == nil {
		h.byID, h.items = map[string]*stored{}, map[string]node{}
	}
	for _, id := range s.ids {
		h.byID[id] = s
	}
	for _, item := range s.reply() {
		if id := item.str("id"); id != "" {
			h.items[id] = item
		}
	}
	h.queue = append(h.queue, s)
	for h.size += s.size; h.size > maxHistoryBytes && len(h.queue) > 1; h.queue = h.queue[1:] {
		old := h.queue[0]
		h.queue[0], h.size = nil, h.size-old.size
		for _, id := range old.ids {
			if h.byID[id] == old {
				delete(h.byID, id)
			}
		}
		for _, item := range old.reply() {
			delete(h.items, item.str("id"))
		}
	}
}

func (h *history) get(id string) *stored {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byID[id]
}

func (h *history) item(id string) node {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.items[id]
}

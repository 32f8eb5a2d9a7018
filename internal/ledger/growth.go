package ledger

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/thermos-proxy/thermos/internal/conv"
)

// Growth describes a client's history, so that the next request can tell
// whether it only grew. Reasoning is left out: many clients drop it.
type Growth struct {
	// Messages and Blocks are the history's length.
	Messages int `json:"messages"`
	Blocks   int `json:"blocks"`
	// Prefixes are checks of the content: up to the last block, the one before it, and so on.
	Prefixes []uint32 `json:"prefixes"`
	// Temporary counts the blocks at the end that the client took back last time.
	Temporary int `json:"temporary,omitzero"`
	// Reuse has a bit for each recent request, the newest lowest, that extended
	// the one before it within the cache's lifetime.
	Reuse uint8 `json:"reuse,omitzero"`
}

// maxTemporary is the longest tail that counts as temporary and not as an edit of the history.
const maxTemporary = 7

// content is what a history says, block by block, reasoning aside.
type content struct {
	// sums are the blocks' sums, end to end.
	sums []byte
	// before counts, for each message and for the end, the blocks that come before it.
	before []int
}

const sumSize = len(conv.Hash{})

func contentOf(history []*conv.Message) content {
	c := content{make([]byte, 0, 2*sumSize*len(history)), make([]int, 1, len(history)+1)}
	for _, m := range history {
		for _, b := range m.Blocks {
			if b.Kind != conv.Reasoning {
				c.sums = append(c.sums, b.Sum[:]...)
				c.sums[len(c.sums)-1] ^= byte(m.Role)
			}
		}
		c.before = append(c.before, len(c.sums)/sumSize)
	}
	return c
}

// key identifies the first n blocks.
func (c content) key(n int) conv.Hash { return conv.Sum(c.sums[:n*sumSize]) }

// check is a cheaper and shorter key, for comparing a history with its own past.
func (c content) check(n int) uint32 { return uint32(xxh3.Hash(c.sums[:n*sumSize])) }

// grow describes history as the successor of parent, which may be nil.
func grow(history content, parent *Turn, now time.Time, ttl time.Duration) Growth {
	g := Growth{Messages: len(history.before) - 1, Blocks: len(history.sums) / sumSize}
	for taken := range min(maxTemporary, g.Blocks) + 1 {
		g.Prefixes = append(g.Prefixes, history.check(g.Blocks-taken))
	}
	if parent == nil {
		return g
	}
	before := parent.Growth
	if before.Blocks == g.Blocks && slices.Equal(before.Prefixes, g.Prefixes) {
		return before
	}
	g.Reuse = before.Reuse << 1
	for taken, sum := range before.Prefixes {
		if n := before.Blocks - taken; n > 0 && n <= g.Blocks && history.check(n) == sum {
			if g.Temporary = taken; now.Sub(parent.Time) < ttl {
				g.Reuse |= 1
			}
			break
		}
	}
	return g
}
